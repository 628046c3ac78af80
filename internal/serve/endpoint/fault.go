package endpoint

import (
	"context"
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
	// client-go repeats a read on a broken connection for about this long, so we do too, whatever `wait` is.
	cutReadLimit = 10 * time.Second
	// Clients go on without a group whose aggregated API is down, which some are for weeks.
	groupLimit = 2 * time.Second
	// rightsLimit is how long a 401 or 403 may pass after a change or an outage.
	rightsLimit = 30 * time.Second
)

const (
	unreachable = "the API server could not be reached"
	starting    = "the API server was starting"
	// lacksRight is in the 403 with which the API server says `User "NAME" cannot VERB`.
	lacksRight = `" cannot `
)

// A fault is a failure that may pass.
type fault struct {
	// cause completes "held because ...". Faults with one cause share a clock.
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

type optionalKey struct{}

// Optional returns a copy of req for which a 403 is final at once, since its sender can do without the answer.
func Optional(req *http.Request) *http.Request {
	return req.WithContext(context.WithValue(req.Context(), optionalKey{}, true))
}

// faultOf judges the outcome of one try. It reports false for a success, and for a failure that is final.
func (h *hold) faultOf(req *http.Request, resp *http.Response, err error) (fault, bool) {
	if err != nil {
		return h.faultOfError(req, err)
	}
	if resp.StatusCode < http.StatusBadRequest {
		return fault{}, false
	}
	status := statusOf(resp)
	f, ok := h.refusalOf(req, resp.StatusCode, status)
	if !ok {
		f, ok = h.serverFaultOf(req, resp, status)
	}
	seconds, _ := strconv.ParseUint(resp.Header.Get("Retry-After"), 10, 16)
	f.pause = time.Duration(seconds) * time.Second
	return f, ok
}

func (h *hold) faultOfError(req *http.Request, err error) (fault, bool) {
	f := fault{limit: h.config.Wait}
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
	case errors.Is(err, errCut), kube.Sent(err):
		f.cause, f.lost, f.outage = "the connection broke", true, true
		if req.Method == http.MethodGet {
			f.limit = max(f.limit, cutReadLimit)
		}
	case kube.Unreachable(err) && (kube.Transient(err) || h.config.NewRights): // a new cluster may not have its certificate yet
		f.cause, f.outage = unreachable, true
	default:
		return f, false
	}
	return f, true
}

// refusalOf knows the answers that the server gives before it has stored anything.
func (h *hold) refusalOf(req *http.Request, code int, status metav1.Status) (fault, bool) {
	f, t, message := fault{limit: h.config.Wait}, TargetOf(req), status.Message
	switch {
	case Connects(req) && code != http.StatusTooManyRequests, isDenial(message):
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
	case code == http.StatusNotFound && h.awaitsKind(req, status):
		f.cause, f.routine = t.GroupResource().String()+" was not served yet", true
	case code == http.StatusUnauthorized, code == http.StatusForbidden && strings.Contains(message, lacksRight):
		f.cause, f.routine = "our rights had not spread yet", true
		return f, h.rightsMaySpread() && (code == http.StatusUnauthorized || req.Context().Value(optionalKey{}) == nil)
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
func (h *hold) awaitsKind(req *http.Request, status metav1.Status) bool {
	creates := (req.Method == http.MethodPost || req.Method == http.MethodPatch) && !IsDryRun(req)
	namesObject := status.Details != nil && status.Details.Name != ""
	return creates && !namesObject && h.config.Expected != nil && h.config.Expected(TargetOf(req).GroupVersionResource)
}

// serverFaultOf knows the failures that may have come after the write was stored.
func (h *hold) serverFaultOf(req *http.Request, resp *http.Response, status metav1.Status) (fault, bool) {
	const firstOfCloudflare, lastOfCloudflare = 520, 530
	code := resp.StatusCode
	passing := code == http.StatusInternalServerError || code >= http.StatusBadGateway && code <= http.StatusGatewayTimeout ||
		code >= firstOfCloudflare && code <= lastOfCloudflare
	outdatedWatch := status.Details != nil && len(status.Details.Causes) > 0 &&
		status.Details.Causes[0].Type == metav1.CauseTypeResourceVersionTooLarge
	if !passing || !isAPI(req) || isDenial(status.Message) || outdatedWatch {
		return fault{}, false
	}
	t := TargetOf(req)
	f := fault{cause: fmt.Sprintf("the server answered %d", code), limit: h.config.Wait, lost: true}
	if !FromServer(resp) && !isAggregatedAPIDown(resp) {
		f.outage = true
		return f, true
	}
	if t.Group != "" {
		f.cause += " for " + t.Group
	}
	if t.Group != "" && t.IsDiscovery() && isAggregatedAPIDown(resp) {
		f.cause += "'s discovery"
		f.limit, f.routine = min(f.limit, groupLimit), true
	}
	return f, true
}

// isAggregatedAPIDown also knows the API server by its words, for a gateway that removes the header that FromServer reads.
func isAggregatedAPIDown(resp *http.Response) bool {
	page, _ := peek(resp, maxPage)
	return resp.StatusCode == http.StatusServiceUnavailable && (FromServer(resp) || string(page) == "service unavailable\n")
}
