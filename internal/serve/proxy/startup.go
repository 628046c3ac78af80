package proxy

import (
	"bytes"
	"context"
	"math"
	"net/http"
	"strings"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/cluster/kube"
)

// maxProbes is how many probes must fail before we take it that a gateway breaks /readyz.
const maxProbes = 3

type startState int

const (
	startUnknown startState = iota
	startRunning
	startOver
)

// tryDiscovery keeps back the list of groups of a server that has just restarted. It lacks the custom kinds for a moment:
// kubernetes_manifest would fail, and the kubectl provider would drop their objects. Nothing else need show that
// the server has restarted, so /readyz is asked before the first list, and whenever the list has become shorter.
func (x *exchange) tryDiscovery(ctx context.Context) outcome {
	form := x.req.Header.Get("Accept")
	if trusted, ok := x.retrier.groupListSizes.Load(form); ok {
		result := x.send(ctx, x.req.WithBody(x.body))
		if result.code() != http.StatusOK {
			return result
		}
		if size := sizeOf(result); size >= trusted.(int) {
			x.retrier.groupListSizes.Store(form, size)
			return result
		}
		result.discard()
	}
	for probes := 1; ; probes++ {
		state := x.probeStart(ctx)
		if state == startRunning {
			f := fault{cause: starting, limit: x.retrier.config.Wait, routine: true}
			return outcome{err: diagnose.Failure("the API server is still starting"), fault: f, transient: true}
		}
		result := x.send(ctx, x.req.WithBody(x.body))
		if result.code() != http.StatusOK && result.code() != http.StatusNotModified {
			return result
		}
		if state == startOver || probes == maxProbes {
			x.retrier.groupListSizes.Store(form, sizeOf(result))
			return result
		}
		// The server may have come up between the probe and this answer.
		result.discard()
	}
}

// sizeOf returns the length of a list of groups. One that was not sent, being unchanged, may have had any length.
func sizeOf(result outcome) int {
	list, whole := Peek(result.resp, kube.MaxReply)
	if !whole || result.code() == http.StatusNotModified {
		return math.MaxInt
	}
	return len(list)
}

func (x *exchange) probeStart(ctx context.Context) startState {
	ready := x.send(ctx, x.req.Get("/readyz"))
	defer ready.discard()
	if ready.err != nil {
		return startUnknown
	}
	checks, _ := Peek(ready.resp, maxPage)
	switch code := ready.code(); {
	case bytes.Contains(checks, []byte("[-]poststarthook/")):
		return startRunning
	case code == http.StatusOK, bytes.Contains(checks, []byte("[+]poststarthook/")):
		return startOver // or it is unready for another reason
	case code >= http.StatusInternalServerError, code == http.StatusTooManyRequests, code == http.StatusUnauthorized:
		return startUnknown
	case strings.Contains(statusOf(ready.resp).Message, lacksRight):
		return startUnknown // as the server says before it has read its roles
	}
	return startOver // a gateway hides the path
}
