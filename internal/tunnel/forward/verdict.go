package forward

import (
	"errors"
	"slices"
	"strings"

	"github.com/kubemint/kubemint/internal/tunnel/spdy"
)

// The node says why a connection failed only in words. These are containerd's
// and CRI-O's, in lower case.
var (
	// The port was never reached, so the pod cannot have seen a byte.
	undialled = []string{"connection refused", "dial tcp", "failed to find sandbox", "could not find sandbox",
		"podsandbox with id", "is not running", "network namespace for sandbox", "network namespace path"}
	// The pod was reached, and hung up.
	hungUp = []string{"reset by peer", "broken pipe"}
)

func says(err error, phrases []string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(strings.ToLower(err.Error()), phrase) })
}

// nodeFault returns a finished stream's error, unless the pod had a part in it.
func nodeFault(stream *spdy.Stream) error {
	if remote, ok := errors.AsType[spdy.RemoteError](stream.Err()); ok && !stream.Answered() && !says(remote, hungUp) {
		return remote
	}
	return nil
}
