package portforward

import (
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/cluster/kube"
	"github.com/kubemint/kubemint/internal/serve/portforward/spdy"
)

// The node says why a connection failed only in words. These are containerd's
// and CRI-O's, in lower case.
var (
	// The port was never reached, so the pod cannot have seen a byte.
	notDialled = []string{"connection refused", "dial tcp", "failed to find sandbox", "could not find sandbox",
		"podsandbox with id", "is not running", "network namespace for sandbox", "network namespace path"}
	// The pod was reached, and closed the connection.
	closedByPod = []string{"reset by peer", "broken pipe"}
)

func mentions(err error, phrases []string) bool {
	text := strings.ToLower(err.Error())
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, phrase) })
}

// nodeFault returns a finished stream's error, unless the pod had a part in it.
func nodeFault(stream *spdy.Stream) error {
	remote, ok := errors.AsType[spdy.RemoteError](stream.Err())
	if !ok || stream.Answered() || mentions(remote, closedByPod) {
		return nil
	}
	return remote
}

// aboutThePod reports whether err says that one pod's port cannot be reached.
func aboutThePod(err error) bool {
	code := kube.Code(err)
	return diagnose.Has[spdy.RemoteError](err) || errors.Is(err, spdy.ErrLost) || code == http.StatusNotFound || code == http.StatusBadRequest
}

// aboutTheCaller reports whether any other pod would give the same error.
func aboutTheCaller(err error) bool {
	return slices.Contains([]int{http.StatusUnauthorized, http.StatusForbidden, http.StatusTooManyRequests}, kube.Code(err))
}
