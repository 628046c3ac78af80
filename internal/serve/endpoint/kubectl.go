package endpoint

import (
	"context"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/text"
	"github.com/kubemint/kubemint/internal/serve/discovery"
)

// kubectlGuard keeps the kubectl provider's objects in the state while discovery is incomplete.
//
// When that provider refreshes an object whose kind it cannot find, it fetches discovery once more, and then removes
// the object from the state. It ignores the failure of a single group, but reports a failure of the list of groups.
// So that list fails when it is fetched again while the kinds of some group cannot be known.
type kubectlGuard struct {
	next    http.RoundTripper
	options Options

	mu sync.Mutex
	// suspects has the path of each group version whose discovery has failed, and its answer since then, if any.
	suspects map[string][]byte
}

func newKubectlGuard(next http.RoundTripper, options Options) *kubectlGuard {
	return &kubectlGuard{next: next, options: options, suspects: map[string][]byte{}}
}

func (g *kubectlGuard) RoundTrip(req *http.Request) (resp *http.Response, err error) {
	t := TargetOf(req)
	switch {
	case !IsSchema(req):
		return g.next.RoundTrip(req)
	case SDKProvider.Sent(req) && req.URL.Path == GroupsPath:
		resp, err = g.groups(req)
	case SDKProvider.Sent(req) && t.IsDiscovery() && discovery.MayStoreObjects(t.Group) && !g.options.Applying:
		resp, err = g.resources(req)
	default:
		resp, err = g.next.RoundTrip(req)
	}
	// kubectl's HTTP cache would file it under a port that no later endpoint has.
	if err == nil && resp.Header.Get("Cache-Control") != revalidate {
		resp.Header.Set("Cache-Control", "no-store")
	}
	return resp, err
}

const revalidate = "no-cache"

// resources is for the older form of discovery, which has a document for each group version.
func (g *kubectlGuard) resources(req *http.Request) (*http.Response, error) {
	g.mu.Lock()
	checked := g.suspects[req.URL.Path]
	g.mu.Unlock()
	if checked != nil {
		return Reply(req, http.StatusOK, jsonType, checked), nil
	}
	// The failure must be noted before the client gives up and asks again.
	ctx, cancel := context.WithTimeout(req.Context(), discoveryPatience)
	defer cancel()
	resp, err := g.next.RoundTrip(req.WithContext(readingWhole(ctx)))
	if err != nil || resp.StatusCode != http.StatusOK && resp.StatusCode != http.StatusNotFound {
		g.mu.Lock()
		g.suspects[req.URL.Path] = nil
		g.mu.Unlock()
	}
	return resp, err
}

// checkSuspects fetches each document that has failed before, so that the client's next request for it cannot.
func (g *kubectlGuard) checkSuspects(req *http.Request) error {
	g.mu.Lock()
	paths := slices.Sorted(maps.Keys(g.suspects))
	g.mu.Unlock()
	for _, path := range paths {
		resources, err := FetchRaw(g.next, Ask(req, path))
		if err != nil && !IsNotFound(err) {
			return errUnknownKinds(strings.TrimPrefix(path, GroupsPath+"/"), err.Error())
		}
		g.mu.Lock()
		g.suspects[path] = resources
		g.mu.Unlock()
	}
	return nil
}

func (g *kubectlGuard) groups(req *http.Request) (*http.Response, error) {
	if err := g.checkSuspects(req); err != nil {
		return nil, err
	}
	ask := Ask(req, req.URL.RequestURI())
	ask.Header.Set("Accept", req.Header.Get("Accept"))
	resp, err := g.next.RoundTrip(ask)
	if err != nil || !discovery.IsAggregated(resp.Header) {
		return resp, err
	}
	var down []string
	resp, err = Amend(req, resp, func(list *discovery.Aggregated) { down = list.KeepStale() })
	if err != nil || len(down) == 0 || g.options.Applying {
		return resp, err
	}
	// A client that names this very list has it on disk already, and so is looking for a kind that it lacks.
	list, _ := peek(resp, maxWhole)
	etag := strconv.Quote(text.Digest(string(list)))
	if req.Header.Get("If-None-Match") == etag {
		return nil, errUnknownKinds(diagnose.Some(down), "its API is down")
	}
	resp.Header.Set("ETag", etag)
	resp.Header.Set("Cache-Control", revalidate)
	return resp, nil
}

func errUnknownKinds(groupVersion, cause string) error {
	return diagnose.Failure("cannot tell which kinds %s has: %s", groupVersion, cause).
		Fix("The kubectl provider would remove their objects from the state. Run this again when that API is back, or with -refresh=false.")
}

// forgetDiscovery removes the folder in which kubectl and the kubectl provider have cached e's discovery. It is named after the port.
func (e *Endpoint) forgetDiscovery() {
	env := e.options.Env
	folder := strings.ReplaceAll(e.listener.Addr().String(), ":", "_")
	for _, cache := range []string{filepath.Join(env.Home(), ".kube", "cache"), env.Vars.Get("KUBECACHEDIR")} {
		if filepath.IsAbs(cache) {
			_ = os.RemoveAll(filepath.Join(cache, "discovery", folder))
		}
	}
}
