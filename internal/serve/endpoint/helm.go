package endpoint

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubemint/kubemint/internal/base/diagnose"
)

// HelmRecordPrefix starts the name of each Secret or ConfigMap in which helm stores a revision of a release.
const HelmRecordPrefix = "sh.helm.release.v1."

// helmGuard keeps a release in the state while the cluster cannot be asked about it.
//
// Before version 3 of the helm provider refreshes or uninstalls a release, it checks that the release exists. If that
// lookup fails, it assumes that the release is gone and removes it from the state. Its other lookups are the same request,
// so the guard cannot tell which one has failed. It therefore gives an answer that is safe for all of them:
//
//	the cluster has answered this lookup, and no record was written since   that answer again
//	it has not                                                              a placeholder
//	the last answer was a placeholder                                       the failure
//
// The third row stops a refresh, whose second lookup would otherwise put the placeholder in the state. After any of the
// three, every other request about the release fails until a lookup succeeds, so nothing is built on such an answer.
type helmGuard struct {
	next      http.RoundTripper
	options   Options
	ignored   ignoredFailures
	discovery helmDiscovery

	mu       sync.Mutex
	version  []byte
	releases map[releaseID]lastLookup
}

type releaseID struct{ namespace, name string }

func (r releaseID) String() string { return r.namespace + "/" + r.name }

// lastLookup is how the latest lookup of a release ended.
type lastLookup struct {
	records     []byte // the cluster's latest answer; nil once a record has been written
	failure     error
	placeholder bool
}

func newHelmGuard(next http.RoundTripper, options Options) *helmGuard {
	return &helmGuard{
		next: next, options: options, ignored: ignoredFailures{bySubject: map[string]error{}}, releases: map[releaseID]lastLookup{},
	}
}

func (g *helmGuard) RoundTrip(req *http.Request) (*http.Response, error) {
	switch {
	case req.Method != http.MethodGet:
	case req.URL.RequestURI() == VersionPath:
		return g.reachable(req), nil
	// The request for the version that a chart is rendered with has a timeout in its query, and always goes to the cluster.
	case req.URL.Path == VersionPath:
		g.discovery.beforeCapabilities()
	case isGroupList(req):
		return g.discovery.groups(g.next, req)
	}
	id, selector := releaseOf(req)
	switch {
	case id.name == "":
		return g.send(req)
	case len(selector) == 2:
		return g.lookUp(req, id)
	}
	if err := g.admit(req, id); err != nil {
		return nil, err
	}
	if selector == nil {
		return g.send(req)
	}
	records, err := g.records(req, id)
	if err != nil {
		return nil, err
	}
	return Reply(req, http.StatusOK, jsonType, records), nil
}

// releaseOf returns the release whose records req is about, if any. For a list of them, it also returns the label selector.
func releaseOf(req *http.Request) (releaseID, labels.Set) {
	t := TargetOf(req)
	if t.Group != "" || t.Resource != "secrets" && t.Resource != "configmaps" || IsWatch(req) {
		return releaseID{}, nil
	}
	name := t.Name
	if req.Method == http.MethodPost {
		body, _ := ReadBody(req) // a body that cannot be read fails further on
		sent, _ := parseObject(body)
		name = sent.meta.Name
	}
	if record, ok := strings.CutPrefix(name, HelmRecordPrefix); ok {
		return releaseID{t.Namespace, record[:max(strings.LastIndex(record, "."), 0)]}, nil
	}
	selector, err := labels.ConvertSelectorToLabelsMap(req.URL.Query().Get("labelSelector"))
	if err != nil || req.Method != http.MethodGet || selector["owner"] != "helm" {
		return releaseID{}, nil
	}
	return releaseID{t.Namespace, selector["name"]}, selector
}

// reachable answers the check that helm makes before each lookup. helm discards the answer, but the provider takes
// a failure here for a missing release too. If the cluster is down, the lookup that follows says so.
func (g *helmGuard) reachable(req *http.Request) *http.Response {
	g.mu.Lock()
	version := g.version
	g.mu.Unlock()
	if version == nil {
		var err error
		version, err = FetchRaw(g.next, Ask(req, VersionPath))
		if err != nil {
			return Reply(req, http.StatusOK, jsonType, []byte("{}"))
		}
		g.mu.Lock()
		g.version = version
		g.mu.Unlock()
	}
	return Reply(req, http.StatusOK, jsonType, version)
}

func (g *helmGuard) lookUp(req *http.Request, id releaseID) (*http.Response, error) {
	records, err := g.records(req, id)
	if err != nil && g.options.OnFailure != nil {
		g.options.OnFailure(err) // an install says only that it cannot re-use the name
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	last := g.releases[id]
	switch {
	case err == nil:
		g.releases[id] = lastLookup{records: records}
	case last.records != nil && !g.options.Applying:
		records = last.records
		g.releases[id] = lastLookup{records: records, failure: err}
	case last.placeholder && !g.options.Applying:
		g.releases[id] = lastLookup{failure: err}
		return nil, err
	default:
		g.releases[id] = lastLookup{failure: err, placeholder: true}
		g.ignored.set(id.String(), err)
		return JSON(req, placeholder(TargetOf(req).Resource, id))
	}
	return Reply(req, http.StatusOK, jsonType, records), nil
}

func (g *helmGuard) records(req *http.Request, id releaseID) ([]byte, error) {
	records, err := FetchRaw(g.next, Ask(req.WithContext(readingWhole(req.Context())), req.URL.RequestURI()))
	if err == nil {
		return records, nil
	}
	// helm takes any error with these words for a missing release, and a plugin's or a webhook's error may have them.
	report := diagnose.Explain(diagnose.Failure("helm cannot look up the release %s: %w", id, err))
	reword := strings.NewReplacer("not found", "not-found")
	report.Cause, report.Remedy = reword.Replace(report.Cause), reword.Replace(report.Remedy)
	return nil, report.Err()
}

// admit returns the failure of the release's latest lookup, if there was one.
func (g *helmGuard) admit(req *http.Request, id releaseID) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	failure := g.releases[id].failure
	if failure == nil && !IsRead(req) {
		delete(g.releases, id)
	}
	return failure
}

// forget is called when the provider has closed its last connection. What one process was told says nothing about the next.
func (g *helmGuard) forget() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.version = nil
	g.discovery.answers.Clear()
	clear(g.releases)
}

// placeholder returns a list with one record that helm can do nothing with. With its status, an install
// refuses the name, an upgrade has to look for a deployed revision, and an uninstall has to delete the record.
func placeholder(resource string, id releaseID) List {
	// A label's value and a namespace's name need no escapes beyond those of %q.
	release := fmt.Appendf(nil, `{"name": %q, "namespace": %q, "info": {"status": "unknown"}, "chart": {"metadata": {}}}`,
		id.name, id.namespace)
	kind, data := "ConfigMap", base64.StdEncoding.EncodeToString(release)
	if resource == "secrets" {
		kind, data = "Secret", base64.StdEncoding.EncodeToString([]byte(data))
	}
	return NewList("v1", kind, fmt.Appendf(nil, `{"data": {"release": %q}}`, data))
}
