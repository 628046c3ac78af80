package proxy

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubemint/kubemint/internal/auth/claims"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/cluster/kube"
)

const (
	// client-go retries a read on a broken connection for about this long, so we do too, whatever `wait` is.
	brokenReadLimit = 10 * time.Second
	// Clients go on without a group whose aggregated API is down, which some are for weeks.
	groupLimit = 2 * time.Second
	// rightsLimit is how long a 401 or 403 may be transient after a change or an outage.
	rightsLimit = 30 * time.Second
)

const (
	unreachable = "the API server could not be reached"
	starting    = "the API server was starting"
	// lacksRight is in the 403 with which the API server says `User "NAME" cannot VERB`.
	lacksRight = `" cannot `
)

// A fault is a failure that may be transient.
type fault struct {
	// cause completes "retried because ...". Faults with one cause share a clock.
	cause string
	limit time.Duration
	// lost says that the server may have carried the request out.
	lost bool
	// outage says that the whole server may be away. Such faults also share one clock, whatever their causes.
	outage bool
	// routine faults are part of any first apply, and are worth a word only if they last.
	routine bool
	// pause is the least time before the next try.
	pause time.Duration
}

func (f fault) isWorthAWord(lasted time.Duration) bool {
	return f.limit > 0 && (!f.routine || lasted >= routineFor)
}

// faultOf judges the outcome of one try. It reports false for a success, and for a failure that is final.
func (r *retrier) faultOf(req Request, resp *http.Response, err error) (fault, bool) {
	if err != nil {
		return r.faultOfError(req, err)
	}
	if resp.StatusCode < http.StatusBadRequest {
		return fault{}, false
	}
	if req.Connects() && resp.StatusCode != http.StatusTooManyRequests {
		return fault{}, false // the answer may be a pod's, and a stream
	}
	status := statusOf(resp)
	f, ok := r.rejectionOf(req, resp.StatusCode, status)
	if !ok {
		f, ok = r.serverFaultOf(req, resp, status)
	}
	seconds, _ := strconv.ParseUint(resp.Header.Get("Retry-After"), 10, 16)
	f.pause = time.Duration(seconds) * time.Second
	return f, ok
}

func (r *retrier) faultOfError(req Request, err error) (fault, bool) {
	f := fault{limit: r.config.Wait}
	switch {
	case req.Context().Err() != nil:
		return f, false // the client has given up, which is no fault of the cluster's
	case errors.Is(err, diagnose.ErrSignIn), errors.Is(err, diagnose.ErrUsage), kube.Refused(err):
		return f, false // these need a person
	case diagnose.Has[*claims.ExpiredError](err):
		return f, false // the source has only this credential to give
	case kube.MintFailed(err):
		// Slowly, since an issuer may lock an account that keeps failing.
		f.cause, f.pause = "no credential could be had", 2*time.Second
	case errors.Is(err, errNotKubernetes):
		f.cause, f.lost, f.outage = "a gateway answered in the API server's place", true, true
	case errors.Is(err, errTruncated), kube.Sent(err):
		f.cause, f.lost, f.outage = "the connection broke", true, true
		if req.Method == http.MethodGet {
			f.limit = max(f.limit, brokenReadLimit)
		}
	case kube.Unreachable(err) && (kube.Transient(err) || r.config.NewRights): // a new cluster may not have its certificate yet
		f.cause, f.outage = unreachable, true
	default:
		return f, false
	}
	return f, true
}

// rejectionOf knows the answers that the server gives before it has stored anything.
func (r *retrier) rejectionOf(req Request, code int, status metav1.Status) (fault, bool) {
	f, t, message := fault{limit: r.config.Wait}, req.Target(), status.Message
	switch {
	case isDenial(message):
		return f, false
	case code == http.StatusTooManyRequests && t.Subresource != "eviction" && t.Subresource != "proxy":
		f.cause, f.routine = "the API server was busy", true // as it says of each new CRD's storage
	case code == http.StatusServiceUnavailable && strings.Contains(message, "before all known HTTP paths have been installed"),
		code == http.StatusForbidden && strings.Contains(message, "not yet ready to handle request"):
		f.cause, f.routine = starting, true
	case code == http.StatusInternalServerError && strings.Contains(message, "failed calling webhook"):
		f.cause = fmt.Sprintf("the webhook %s could not be called", regexp.MustCompile(`"[^"]{0,253}"`).FindString(message))
	case code == http.StatusForbidden && strings.Contains(message, "status unknown for quota"), isQuotaRace(t, code, status):
		f.cause = "a resource quota was not up to date"
	case code == http.StatusForbidden && strings.Contains(message, "error looking up service account"):
		f.cause, f.routine = "a pod's service account was missing", true
	case code == http.StatusNotFound && r.awaitsKind(req, status):
		f.cause, f.routine = t.GroupResource().String()+" was not served yet", true
	case code == http.StatusUnauthorized, code == http.StatusForbidden && strings.Contains(message, lacksRight):
		f.cause, f.routine = "our rights had not spread yet", true
		return f, r.rightsMaySpread() && (code == http.StatusUnauthorized || !req.Optional)
	default:
		return f, false
	}
	return f, true
}

// isDenial reports a verdict on the request itself. A webhook may choose any code for its denial, and some faults of an object come as 500.
func isDenial(message string) bool {
	for _, words := range []string{
		"denied the request", "denied request", "failed to create typed patch object", "failed to create manager for existing fields",
		"request is too large", "larger than max", "error decoding patch", "range is full",
	} {
		if strings.Contains(message, words) {
			return true
		}
	}
	return false
}

func isQuotaRace(t Target, code int, status metav1.Status) bool {
	return code == http.StatusConflict && status.Details != nil && status.Details.Kind == "resourcequotas" && t.Resource != "resourcequotas"
}

// awaitsKind reports whether a 404, which verify has passed, is for a kind that is about to be served.
func (r *retrier) awaitsKind(req Request, status metav1.Status) bool {
	creates := (req.Method == http.MethodPost || req.Method == http.MethodPatch) && !req.IsDryRun()
	namesObject := status.Details != nil && status.Details.Name != ""
	return creates && !namesObject && r.config.Expected != nil && r.config.Expected(req.Target().GroupVersionResource)
}

// serverFaultOf knows the failures that may have come after the write was stored.
func (r *retrier) serverFaultOf(req Request, resp *http.Response, status metav1.Status) (fault, bool) {
	code := resp.StatusCode
	outdatedWatch := status.Details != nil && len(status.Details.Causes) > 0 &&
		status.Details.Causes[0].Type == metav1.CauseTypeResourceVersionTooLarge
	transient := code >= http.StatusInternalServerError && kube.Transient(StatusError(resp))
	if !transient || !isAPI(req) || isDenial(status.Message) || outdatedWatch {
		return fault{}, false
	}
	t := req.Target()
	f := fault{cause: fmt.Sprintf("the server answered %d", code), limit: r.config.Wait, lost: true}
	if !FromServer(resp) && !IsAggregatedAPIDown(resp) {
		f.outage = true
		return f, true
	}
	if t.Group != "" {
		f.cause += " for " + t.Group
	}
	if t.Group != "" && t.IsDiscovery() && IsAggregatedAPIDown(resp) {
		f.cause += "'s discovery"
		f.limit, f.routine = min(f.limit, groupLimit), true
	}
	return f, true
}

// IsAggregatedAPIDown also knows the API server by its words, for a gateway that removes the header that FromServer reads.
func IsAggregatedAPIDown(resp *http.Response) bool {
	page, _ := Peek(resp, maxPage)
	return resp.StatusCode == http.StatusServiceUnavailable && (FromServer(resp) || string(page) == "service unavailable\n")
}
