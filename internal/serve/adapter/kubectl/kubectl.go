// Package kubectl is all that an endpoint does for the kubectl provider: it keeps objects in the state while
// discovery is incomplete. It is tested with alekc/kubectl 2.1.
//
// When that provider refreshes an object whose kind it cannot find, it fetches discovery once more, and then removes
// the object from the state. It ignores the failure of a single group, but reports a failure of the list of groups.
// So that list fails when it is fetched again while the kinds of some group cannot be known.
package kubectl

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/text"
	"github.com/kubemint/kubemint/internal/cluster/kube"
	"github.com/kubemint/kubemint/internal/serve/discovery"
	"github.com/kubemint/kubemint/internal/serve/proxy"
)

// FromProvider reports whether req comes from the kubectl provider.
// The typed resources of the kubernetes provider have the same User-Agent.
func FromProvider(req *http.Request) bool { return strings.HasPrefix(req.UserAgent(), "HashiCorp/") }

// An Adapter stands between the kubectl provider and a proxy. It is safe for concurrent use.
type Adapter struct {
	next     proxy.Handler
	applying bool

	mu sync.Mutex
	// suspects has the path of each group version whose discovery has failed, and its answer since then, if any.
	suspects map[string][]byte
}

// New returns an adapter in front of next. applying says that it serves only an apply, in which nothing is refreshed.
func New(next proxy.Handler, applying bool) *Adapter {
	return &Adapter{next: next, applying: applying, suspects: map[string][]byte{}}
}

// Do answers one of the provider's requests.
func (a *Adapter) Do(req proxy.Request) (*http.Response, error) {
	switch t := req.Target(); {
	case !req.IsSchema():
	case req.URL.Path == proxy.GroupsPath:
		return a.groups(req)
	case t.IsDiscovery() && discovery.MayStoreObjects(t.Group) && !a.applying:
		return a.resources(req)
	}
	return a.next.Do(req)
}

// resources is for the older form of discovery, which has a document for each group version.
func (a *Adapter) resources(req proxy.Request) (*http.Response, error) {
	a.mu.Lock()
	checked := a.suspects[req.URL.Path]
	a.mu.Unlock()
	if checked != nil {
		return proxy.Reply(req, http.StatusOK, proxy.JSONType, checked), nil
	}
	// The failure must be noted before the client gives up and asks again.
	ctx, cancel := context.WithTimeout(req.Context(), proxy.DiscoveryTimeout)
	defer cancel()
	resp, err := a.next.Do(req.WithContext(ctx).Again())
	if err != nil || resp.StatusCode != http.StatusOK && resp.StatusCode != http.StatusNotFound {
		a.mu.Lock()
		a.suspects[req.URL.Path] = nil
		a.mu.Unlock()
	}
	return resp, err
}

// checkSuspects fetches each document that has failed before, so that the client's next request for it cannot.
func (a *Adapter) checkSuspects(req proxy.Request) error {
	a.mu.Lock()
	paths := slices.Sorted(maps.Keys(a.suspects))
	a.mu.Unlock()
	for _, path := range paths {
		resources, err := proxy.FetchRaw(a.next, req.Get(path))
		if err != nil && !proxy.IsNotFound(err) {
			return errUnknownKinds(strings.TrimPrefix(path, proxy.GroupsPath+"/"), err.Error())
		}
		a.mu.Lock()
		a.suspects[path] = resources
		a.mu.Unlock()
	}
	return nil
}

func (a *Adapter) groups(req proxy.Request) (*http.Response, error) {
	if err := a.checkSuspects(req); err != nil {
		return nil, err
	}
	resp, err := a.next.Do(req.Again())
	if err != nil || resp.StatusCode != http.StatusOK || !discovery.IsAggregated(resp.Header) {
		return resp, err
	}
	var down []string
	resp, err = proxy.Amend(req, resp, func(list *discovery.Aggregated) { down = list.KeepStale() })
	if err != nil || len(down) == 0 || a.applying {
		return resp, err
	}
	// A client that names this very list has it on disk already, and so is looking for a kind that it lacks.
	list, _ := proxy.Peek(resp, kube.MaxReply)
	etag := strconv.Quote(text.Digest(string(list)))
	if req.Header.Get("If-None-Match") == etag {
		return nil, errUnknownKinds(diagnose.Some(down), "its API is down")
	}
	resp.Header.Set("ETag", etag)
	resp.Header.Set("Cache-Control", "no-cache")
	return resp, nil
}

func errUnknownKinds(groupVersion, cause string) error {
	return diagnose.Failure("cannot tell which kinds %s has: %s", groupVersion, cause).
		Fix("The kubectl provider would remove their objects from the state. Run this again when that API is back, or with -refresh=false.")
}
