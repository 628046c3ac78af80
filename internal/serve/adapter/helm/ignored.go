package helm

import (
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/serve/proxy"
)

// ignoredFailures are those after which the helm provider may go on as if nothing had happened, and succeed.
type ignoredFailures struct {
	mu        sync.Mutex
	bySubject map[string]error // a release's name or a request's path
}

// set records a failure, or with nil that a later request has made up for it.
func (f *ignoredFailures) set(subject string, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err == nil {
		delete(f.bySubject, subject)
		return
	}
	f.bySubject[subject] = err
}

func (f *ignoredFailures) first() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.bySubject) == 0 {
		return nil
	}
	return f.bySubject[slices.Min(slices.Collect(maps.Keys(f.bySubject)))]
}

// send passes req on, and records its failure if helm would only log it. helm does so when it updates a release's record,
// when it reads or deletes an object that a chart no longer has, and when it asks for one group's discovery for .Capabilities.
func (a *Adapter) send(req proxy.Request) (*http.Response, error) {
	resp, err := a.operations.Do(req)
	t := req.Target()
	isRecord := strings.HasPrefix(t.Name, recordPrefix)
	isChartObject := t.Name != "" && !isRecord && !req.IsDryRun() && req.IsAnonymous()
	if !isRecord && !isChartObject && !t.IsDiscovery() {
		return resp, err
	}
	failure := err
	if err == nil && !isVerdict(req, resp) {
		failure = proxy.StatusError(resp)
	}
	switch {
	case failure != nil:
		a.ignored.set(req.URL.Path, diagnose.Failure("helm's %s %s failed: %w", req.Method, req.URL.Path, failure).
			Fix("The release may lack a part of this change, or keep an object that it should have lost. Check it with `helm status`."))
	case req.Method == http.MethodDelete || isRecord && !req.IsRead():
		a.ignored.set(req.URL.Path, nil)
	}
	return resp, err
}

// isVerdict reports whether an answer is the cluster's lasting word, which helm would have got at any other time too.
func isVerdict(req proxy.Request, resp *http.Response) bool {
	switch code := resp.StatusCode; {
	case code < http.StatusBadRequest, code == http.StatusNotFound:
		return true
	case req.IsSchema():
		return proxy.IsAggregatedAPIDown(resp)
	default:
		return proxy.FromServer(resp) && code < http.StatusInternalServerError && code != http.StatusTooManyRequests
	}
}

// WatchOthers notices a client that looks releases up as the helm provider does, under a name that
// kubemint does not know. It gets no placeholder, so if a lookup fails it may take a release for gone.
func (a *Adapter) WatchOthers(next proxy.Handler) proxy.Handler {
	return proxy.HandlerFunc(func(req proxy.Request) (*http.Response, error) {
		resp, err := next.Do(req)
		if strings.HasPrefix(req.UserAgent(), "kubectl") || req.Method != http.MethodGet || err == nil && resp.StatusCode == http.StatusOK {
			return resp, err
		}
		if id, selector := releaseOf(req); id.name != "" && selector != nil {
			a.report(id.String(), diagnose.Failure("the client %.40q could not look up the release %s", req.UserAgent(), id).
				Fix("If that is the helm provider under another name, it has removed the release from its state. Import it again."))
		}
		return resp, err
	})
}

func (a *Adapter) report(subject string, err error) {
	a.ignored.set(subject, err)
	a.tell(err)
}
