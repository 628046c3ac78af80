package session

import (
	"net/http"
	"time"

	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/cluster/access"
	"github.com/kubemint/kubemint/internal/cluster/kube"
)

// wait is the value of `wait`.
func (s *Session) wait() time.Duration {
	return s.settings.Spec.Duration(spec.WaitKey, access.DefaultWait)
}

// briefWait is for a cluster that has answered before, and so is not starting up.
func (s *Session) briefWait() time.Duration { return min(max(s.wait(), 2*time.Second), 20*time.Second) }

// notAnswering reports whether err is what a deleted cluster gives, directly or through a gateway. A refusal or a failed mint is not.
func notAnswering(err error) bool {
	code := kube.Code(err)
	return kube.Unreachable(err) || code == http.StatusBadGateway || code == http.StatusServiceUnavailable || code == http.StatusGatewayTimeout
}

func startRemedy(error) string {
	return "If this apply creates the cluster or our access to it, give the provider a computed value of that resource as `after`."
}
