package endpoint

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubemint/kubemint/internal/base/diagnose"
)

const (
	// HelmRecordPrefix starts the name of each Secret or ConfigMap in which helm keeps a release.
	HelmRecordPrefix = "sh.helm.release.v1."

	// versionTimeout is well within the 32 s after which helm gives up on /version.
	versionTimeout = 15 * time.Second
	versionLife    = time.Minute
	// pairedWithin is far longer than the helm provider takes between its two look-ups.
	pairedWithin = 10 * time.Second
)

// HelmOptions say how an endpoint fails the helm provider's look-ups.
type HelmOptions struct {
	// Planning says that the endpoint serves only a plan, so that a release with upgrade_install may count as new.
	Planning bool
	// OnFailure, if set, hears of the failures that the provider may not print.
	OnFailure func(error)
}

// helmGuard keeps a release in the state while the cluster cannot be asked about it.
//
// Before it reads or removes a release, the helm provider looks it up twice, each time after asking for /version. Any failure
// of the first look-up it takes to mean that the release is gone, while it reports a failure of the second. So a first
// look-up that fails is answered with a placeholder, and the second with the failure.
type helmGuard struct {
	next    http.RoundTripper
	options HelmOptions

	mu        sync.Mutex
	version   json.RawMessage
	versionAt time.Time
	firsts    map[string]firstLookUp // by NAMESPACE/NAME, until the second comes
}

type firstLookUp struct {
	at      time.Time
	failure error
}

func newHelmGuard(next http.RoundTripper, options HelmOptions) *helmGuard {
	return &helmGuard{next: next, options: options, firsts: map[string]firstLookUp{}}
}

func (g *helmGuard) RoundTrip(req *http.Request) (*http.Response, error) {
	if !HelmProvider.Sent(req) {
		return g.next.RoundTrip(req)
	}
	t := TargetOf(req)
	if name := releaseSought(req); name != "" {
		return g.lookUp(req, t.Namespace+"/"+name)
	}
	if req.Method == http.MethodGet && req.URL.Path == VersionPath {
		ctx, cancel := context.WithTimeout(req.Context(), versionTimeout)
		defer cancel()
		// Without a version the look-up that follows fails, so no chart is rendered with this blank one.
		version, err := g.currentVersion(req.WithContext(ctx))
		if err != nil {
			version = json.RawMessage("{}")
		}
		return JSON(req, version)
	}
	if record, ok := strings.CutPrefix(t.Name, HelmRecordPrefix); ok && !IsRead(req) {
		// An install or an upgrade has made some number of look-ups, none of which awaits a second.
		g.takeFirst(t.Namespace + "/" + record[:max(strings.LastIndex(record, "."), 0)])
	}
	return g.next.RoundTrip(req)
}

// releaseSought returns the name of the release whose records req lists, or "".
func releaseSought(req *http.Request) string {
	t := TargetOf(req)
	isList := req.Method == http.MethodGet && t.Name == "" && !IsWatch(req)
	if !isList || t.Group != "" || t.Resource != "secrets" && t.Resource != "configmaps" {
		return ""
	}
	selector, err := labels.ConvertSelectorToLabelsMap(req.URL.Query().Get("labelSelector"))
	if err != nil || selector["owner"] != "helm" {
		return ""
	}
	return selector["name"]
}

// currentVersion falls back on the last one that the cluster gave.
func (g *helmGuard) currentVersion(req *http.Request) (json.RawMessage, error) {
	g.mu.Lock()
	last, fresh := g.version, time.Since(g.versionAt) < versionLife
	g.mu.Unlock()
	if fresh {
		return last, nil
	}
	version, err := Fetch[json.RawMessage](g.next, Ask(req, VersionPath))
	if err != nil && last == nil {
		return nil, err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if err == nil {
		g.version = version
	}
	g.versionAt = time.Now()
	return g.version, nil
}

func (g *helmGuard) lookUp(req *http.Request, release string) (*http.Response, error) {
	first, isSecond := g.takeFirst(release)
	if first.failure != nil {
		return nil, first.failure // even if the cluster is back, so that nothing is built on the placeholder
	}
	records, err := g.records(req)
	if err != nil {
		err = diagnose.Failure("helm cannot look up the release %s: %w", release, err)
	}
	if !isSecond && (err != nil || len(records.Items) > 0) {
		g.putFirst(release, err)
	}
	switch {
	case err == nil:
		return JSON(req, records)
	case isSecond:
		return nil, err
	}
	if g.options.OnFailure != nil {
		g.options.OnFailure(err) // an install says only that it cannot re-use the name
	}
	return JSON(req, g.placeholder(TargetOf(req), releaseSought(req)))
}

func (g *helmGuard) records(req *http.Request) (List, error) {
	_, err := g.currentVersion(req)
	if err != nil {
		return List{}, err
	}
	return Fetch[List](g.next, Ask(req.WithContext(readingWhole(req.Context())), req.URL.Path+"?"+req.URL.RawQuery))
}

func (g *helmGuard) takeFirst(release string) (firstLookUp, bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	maps.DeleteFunc(g.firsts, func(_ string, first firstLookUp) bool { return time.Since(first.at) > pairedWithin })
	first, ok := g.firsts[release]
	delete(g.firsts, release)
	return first, ok
}

func (g *helmGuard) putFirst(release string, failure error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.firsts[release] = firstLookUp{at: time.Now(), failure: failure}
}

// placeholder returns a list with a record that helm can do nothing with. It is uninstalled, so an upgrade has to look
// further, and it has revision 0, which never exists, so an uninstall fails at its first step.
func (g *helmGuard) placeholder(t Target, name string) List {
	// Without a version, upgrade_install goes on to an install, which ignores the second look-up's failure.
	version := "0.0.0"
	if g.options.Planning {
		version = ""
	}
	// A label's value and a namespace's name need no escapes beyond those of %q.
	release := fmt.Appendf(nil, `{"name": %q, "namespace": %q, "info": {"status": "uninstalled"}, "chart": {"metadata": {"version": %q}}}`,
		name, t.Namespace, version)
	kind, data := "ConfigMap", base64.StdEncoding.EncodeToString(release)
	if t.Resource == "secrets" {
		kind, data = "Secret", base64.StdEncoding.EncodeToString([]byte(data))
	}
	return NewList("v1", kind, fmt.Appendf(nil, `{"data": {"release": %q}}`, data))
}
