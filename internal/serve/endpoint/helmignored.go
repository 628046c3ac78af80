package endpoint

import (
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/cluster/kube"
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
func (g *helmGuard) send(req *http.Request) (*http.Response, error) {
	resp, err := g.next.RoundTrip(req)
	t := TargetOf(req)
	isRecord := strings.HasPrefix(t.Name, HelmRecordPrefix)
	isChartObject := t.Name != "" && !isRecord && !IsDryRun(req) && isAnonymous(req)
	if !isRecord && !isChartObject && !t.IsDiscovery() {
		return resp, err
	}
	failure := err
	if err == nil && !isVerdict(req, resp) {
		failure = statusError(resp)
	}
	switch {
	case failure != nil:
		g.ignored.set(req.URL.Path, diagnose.Failure("helm's %s %s failed: %w", req.Method, req.URL.Path, failure).
			Fix("The release may lack a part of this change, or keep an object that it should have lost. Check it with `helm status`."))
	case req.Method == http.MethodDelete || isRecord && !IsRead(req):
		g.ignored.set(req.URL.Path, nil)
	}
	return resp, err
}

// isVerdict reports whether an answer is the cluster's lasting word, which helm would have got at any other time too.
func isVerdict(req *http.Request, resp *http.Response) bool {
	switch code := resp.StatusCode; {
	case code < http.StatusBadRequest, code == http.StatusNotFound:
		return true
	case IsSchema(req):
		return isAggregatedAPIDown(resp)
	default:
		return FromServer(resp) && code < http.StatusInternalServerError && code != http.StatusTooManyRequests
	}
}

// watchOthers notices a client that looks releases up as the helm provider does, under a name that
// kubemint does not know. It gets no placeholder, so if a lookup fails it may take a release for gone.
func (g *helmGuard) watchOthers(next http.RoundTripper) http.RoundTripper {
	return kube.RoundTripperFunc(func(req *http.Request) (*http.Response, error) {
		resp, err := next.RoundTrip(req)
		known := strings.HasPrefix(req.UserAgent(), "Helm/") || strings.HasPrefix(req.UserAgent(), "kubectl")
		if known || req.Method != http.MethodGet || err == nil && resp.StatusCode == http.StatusOK {
			return resp, err
		}
		if id, selector := releaseOf(req); id.name != "" && selector != nil {
			g.report(id.String(), diagnose.Failure("the client %.40q could not look up the release %s", req.UserAgent(), id).
				Fix("If that is the helm provider under another name, it has removed the release from its state. Import it again."))
		}
		return resp, err
	})
}

func (g *helmGuard) report(subject string, err error) {
	g.ignored.set(subject, err)
	if g.options.OnFailure != nil {
		g.options.OnFailure(err)
	}
}
