package helm

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/serve/proxy"
)

type releaseID struct{ namespace, name string }

func (r releaseID) String() string { return r.namespace + "/" + r.name }

// lastLookup is how the latest lookup of a release ended.
type lastLookup struct {
	records     []byte    // the cluster's latest answer; nil once a record has been written
	asked       time.Time // when the cluster was asked for them; zero if there are none, or a lookup has failed since
	failure     error
	placeholder bool
}

// doForRelease keeps a release in the state while the cluster cannot be asked about it.
//
// Before version 3 of the helm provider refreshes or uninstalls a release, it checks that the release exists. If that
// lookup fails, it assumes that the release is gone and removes it from the state. Its other lookups are the same request,
// so the adapter cannot tell which one has failed. It therefore gives an answer that is safe for all of them:
//
//	the cluster has answered this lookup, and no record was written since   that answer again
//	it has not                                                              a placeholder
//	the last answer was a placeholder                                       the failure
//
// The third row stops a refresh, whose second lookup would otherwise put the placeholder in the state. After any of the
// three, every other request about the release fails until a lookup succeeds, so nothing is built on such an answer.
func (a *Adapter) doForRelease(req proxy.Request, id releaseID, selector labels.Set) (*http.Response, error) {
	if len(selector) == 2 { // the owner and the name
		return a.lookUp(req, id)
	}
	if err := a.admit(req, id); err != nil {
		return nil, err
	}
	if selector == nil {
		return a.useRecord(req, id)
	}
	records, err := a.records(req, id)
	if err != nil {
		return nil, err
	}
	return proxy.Reply(req, http.StatusOK, proxy.JSONType, records), nil
}

func (a *Adapter) useRecord(req proxy.Request, id releaseID) (*http.Response, error) {
	if req.IsRead() {
		req.Header.Set("Accept", proxy.JSONType) // helm reads a record before it deletes it, and the proxy can reuse only JSON
		return a.send(req)
	}
	a.obstacles.set(id, nil)
	defer a.forgetRecords(id)
	switch status := req.Metadata().Labels["status"]; {
	case req.Method != http.MethodPut:
	case status == "uninstalling":
		return a.beginUninstall(req, id)
	case status == "failed" && a.options.OnReleaseFailed != nil:
		a.options.OnReleaseFailed() // now, since a release that is atomic is about to undo what has stalled
	}
	return a.send(req)
}

// releaseOf returns the release whose records req is about, if any. For a list of them, it also returns the label selector.
func releaseOf(req proxy.Request) (releaseID, labels.Set) {
	t := req.Target()
	if t.Group != "" || t.Resource != "secrets" && t.Resource != "configmaps" || req.IsWatch() {
		return releaseID{}, nil
	}
	name := t.Name
	if req.Method == http.MethodPost {
		name = req.Metadata().Name
	}
	if record, ok := strings.CutPrefix(name, recordPrefix); ok {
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
func (a *Adapter) reachable(req proxy.Request) *http.Response {
	a.mu.Lock()
	version := a.version
	a.mu.Unlock()
	if version == nil {
		var err error
		version, err = proxy.FetchRaw(a.next, req.Get(proxy.VersionPath))
		if err != nil {
			return proxy.Reply(req, http.StatusOK, proxy.JSONType, []byte("{}"))
		}
		a.mu.Lock()
		a.version = version
		a.mu.Unlock()
	}
	return proxy.Reply(req, http.StatusOK, proxy.JSONType, version)
}

func (a *Adapter) lookUp(req proxy.Request, id releaseID) (*http.Response, error) {
	// A refresh and an uninstall look the release up twice in a row. Its absence is never reused, since that takes it out of the state.
	a.mu.Lock()
	last, asked := a.releases[id], time.Now()
	a.mu.Unlock()
	if asked.Sub(last.asked) < proxy.MaxAge {
		return proxy.Reply(req, http.StatusOK, proxy.JSONType, last.records), nil
	}
	records, found, err := a.history(req, id)
	if !found {
		asked = time.Time{}
	}
	if err != nil {
		a.tell(err) // an install says only that it cannot re-use the name
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	last = a.releases[id]
	switch {
	case err == nil:
		a.releases[id] = lastLookup{records: records, asked: asked}
	case last.records != nil && !a.options.Applying:
		records = last.records
		a.releases[id] = lastLookup{records: records, failure: err}
	case last.placeholder && !a.options.Applying:
		a.releases[id] = lastLookup{failure: err}
		return nil, err
	default:
		a.releases[id] = lastLookup{failure: err, placeholder: true}
		a.ignored.set(id.String(), err)
		return proxy.JSON(req, placeholder(req.Target().Resource, id))
	}
	return proxy.Reply(req, http.StatusOK, proxy.JSONType, records), nil
}

func (a *Adapter) records(req proxy.Request, id releaseID) ([]byte, error) {
	records, err := readAll(a.next.Do(req.Get(req.URL.RequestURI())))
	if err == nil {
		return records, nil
	}
	// helm takes any error with these words for a missing release, and a plugin's or a webhook's error may have them.
	report := diagnose.Explain(diagnose.Failure("helm cannot look up the release %s: %w", id, err))
	reword := strings.NewReplacer("not found", "not-found")
	report.Cause, report.Remedy = reword.Replace(report.Cause), reword.Replace(report.Remedy)
	return nil, report.Err()
}

// readAll has no limit, because helm keeps every revision by default, and needs this very list to prune them.
func readAll(resp *http.Response, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, proxy.StatusError(resp)
	}
	return io.ReadAll(resp.Body)
}

// admit returns the failure of the release's latest lookup, if there was one.
func (a *Adapter) admit(req proxy.Request, id releaseID) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	failure := a.releases[id].failure
	if failure == nil && !req.IsRead() {
		delete(a.releases, id)
		delete(a.uninstalls, id)
	}
	return failure
}

// forgetRecords is for the end of a write, during which a lookup may have been answered.
func (a *Adapter) forgetRecords(id releaseID) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.releases[id] = lastLookup{failure: a.releases[id].failure}
}

// placeholder returns a list with one record that helm can do nothing with. With its status, an install
// refuses the name, an upgrade has to look for a deployed revision, and an uninstall has to delete the record.
func placeholder(resource string, id releaseID) proxy.List {
	// A label's value and a namespace's name need no escapes beyond those of %q.
	release := fmt.Appendf(nil, `{"name": %q, "namespace": %q, "info": {"status": "unknown"}, "chart": {"metadata": {}}}`,
		id.name, id.namespace)
	kind, data := "ConfigMap", base64.StdEncoding.EncodeToString(release)
	if resource == "secrets" {
		kind, data = "Secret", base64.StdEncoding.EncodeToString([]byte(data))
	}
	return proxy.NewList("v1", kind, fmt.Appendf(nil, `{"data": {"release": %q}}`, data))
}
