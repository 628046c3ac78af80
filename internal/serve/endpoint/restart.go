package endpoint

import (
	"bytes"
	"context"
	"net/http"

	"github.com/kubemint/kubemint/internal/base/diagnose"
)

// maxProbes is how many probes must tell nothing before we take it that a gateway hides /readyz.
const maxProbes = 5

type startState int

const (
	startUnknown startState = iota
	startRunning
	startOver
)

// tryDiscovery keeps back the list of groups of a server that has just restarted. It lacks the custom
// kinds for a moment: kubernetes_manifest would fail, and the kubectl provider would drop their objects.
func (x *exchange) tryDiscovery(ctx context.Context) outcome {
	for probes := 1; ; probes++ {
		state := x.probeStart(ctx)
		if state == startRunning {
			f := fault{cause: starting, limit: x.hold.config.Wait, routine: true}
			return outcome{err: diagnose.Failure("the API server is still starting"), fault: f, passing: true}
		}
		result := x.send(ctx, withBody(x.req, x.body))
		if result.passing || result.err != nil {
			return result
		}
		if state == startOver || probes == maxProbes {
			x.hold.started.Store(true)
			return result
		}
		// The server may have come up between the probe and this answer.
		result.discard()
	}
}

func (x *exchange) probeStart(ctx context.Context) startState {
	if !x.hold.rightsMaySpread() || x.hold.started.Load() {
		return startOver
	}
	ready := x.send(ctx, Ask(x.req, "/readyz"))
	defer ready.discard()
	if ready.code() == http.StatusOK {
		return startOver
	}
	if ready.code() != http.StatusInternalServerError || readAhead(x.req, ready.resp) != nil {
		return startUnknown
	}
	checks, _ := peek(ready.resp, maxPage)
	switch {
	case bytes.Contains(checks, []byte("[-]poststarthook/")):
		return startRunning
	case bytes.Contains(checks, []byte("[+]poststarthook/")):
		return startOver // it is unready for another reason
	}
	return startUnknown
}
