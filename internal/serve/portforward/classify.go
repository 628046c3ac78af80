package portforward

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/cluster/kube"
	"github.com/kubemint/kubemint/internal/serve/portforward/pods"
	"github.com/kubemint/kubemint/internal/serve/portforward/spdy"
)

// The node says why a connection failed only in words. These are containerd's
// and CRI-O's, in lower case.
var (
	refused      = []string{"connection refused"}
	sandboxEnded = []string{"failed to find sandbox", "could not find sandbox", "podsandbox with id", "is not running",
		"network namespace for sandbox", "network namespace path"}
	networkGone = []string{"connection timed out", "network is unreachable"}
	// The port was never reached, so the pod cannot have seen a byte.
	notDialled = slices.Concat(refused, sandboxEnded, []string{"dial tcp"})
	// The pod was reached, and closed the connection.
	closedByPod = []string{"reset by peer", "broken pipe"}
)

// nodePreamble is what comes before the cause: the sandbox's ID, and the path of its network namespace.
const nodePreamble = `^error forwarding port \d+ to pod \S+, uid \S*: (failed to execute portforward in network namespace "[^"]*": )?`

func mentions(err error, phrases []string) bool {
	text := strings.ToLower(err.Error())
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, phrase) })
}

// inBrief puts what the node said in a few words. Other errors stay as they are.
func inBrief(err error) string {
	switch {
	case !diagnose.Has[spdy.RemoteError](err):
		return err.Error()
	case mentions(err, refused):
		return "connection refused"
	case mentions(err, sandboxEnded):
		return "the pod's sandbox has ended"
	case mentions(err, networkGone):
		return "the pod's network is gone"
	}
	return regexp.MustCompile(nodePreamble).ReplaceAllString(err.Error(), "")
}

// nodeError returns a finished stream's error, unless the pod had a part in it.
func nodeError(stream *spdy.Stream) error {
	remote, ok := errors.AsType[spdy.RemoteError](stream.Err())
	if !ok || stream.Answered() || mentions(remote, closedByPod) {
		return nil
	}
	return remote
}

// worthReporting is false if the client or the pod ended the connection, which is their own business.
func worthReporting(err error) bool {
	if diagnose.Has[spdy.RemoteError](err) {
		return !mentions(err, closedByPod)
	}
	isErr := func(target error) bool { return errors.Is(err, target) }
	return diagnose.Has[endedError](err) ||
		slices.ContainsFunc([]error{errNoFirstByte, spdy.ErrLost, spdy.ErrTruncated, spdy.ErrStalled, spdy.ErrHeldUp}, isErr)
}

// aboutThePod reports whether err says that one pod's port cannot be reached.
func aboutThePod(err error) bool {
	code := kube.Code(err)
	return diagnose.Has[spdy.RemoteError](err) || diagnose.Has[endedError](err) || errors.Is(err, spdy.ErrLost) ||
		errors.Is(err, errNotOpened) || code == http.StatusNotFound || code == http.StatusBadRequest
}

// aboutTheCaller reports whether any other pod would give the same error.
func aboutTheCaller(err error) bool {
	return slices.Contains([]int{http.StatusUnauthorized, http.StatusForbidden, http.StatusTooManyRequests}, kube.Code(err))
}

// atSessionLimit reports whether err is how a gateway refuses a further session: Connect Gateway with a 429, and
// Teleport with a 403. An API server's own 403 names the user, whose right to an open session has then ended too.
func atSessionLimit(err error) bool {
	code := kube.Code(err)
	return throttled(err) || code == http.StatusServiceUnavailable || code == http.StatusForbidden && !kube.Known(err)
}

// unreachable explains an error that is about the pod.
func unreachable(to pods.Endpoint, err error) error {
	if to.Crash != "" {
		return pods.Crashed(fmt.Sprintf("port %d of pod %s cannot be reached: %s", to.Port, to.Pod, to.Crash))
	}
	state := "running"
	if to.Ready {
		state = "Ready"
	}
	pending := pods.PendingError(fmt.Sprintf("pod %s is %s, but its port %d cannot be reached: %s", to.Pod, state, to.Port, inBrief(err)))
	if !diagnose.Has[spdy.RemoteError](err) || !mentions(err, refused) {
		return pending
	}
	return diagnose.Failure("%w", pending).
		Fix("Check the port. The server must listen on 127.0.0.1 or 0.0.0.0 in the pod, and not only on the pod's IP.")
}
