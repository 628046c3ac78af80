package session

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/kubemint/kubemint/internal/app/provider/apischema"
	"github.com/kubemint/kubemint/internal/app/provider/view"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/serve/endpoint"
)

const (
	// A plan that fails loses nothing, so it need not hold helm's look-ups for long.
	planHold = 5 * time.Second
	// An apply holds them for `wait`, and for at least this long.
	leastApplyHold = 30 * time.Second
)

// Endpoints are the two proxies of one kubemint_endpoint.
type Endpoints struct {
	Main       *endpoint.Endpoint
	Kubeconfig string // for Main
	// Helm lacks the named CRDs, which a chart's .Capabilities would take for installed.
	Helm *endpoint.Endpoint

	guard    *view.HelmGuard
	planning bool
}

// Serve starts the endpoints.
func (c *Connection) Serve(ctx context.Context) (*Endpoints, error) {
	e := &Endpoints{guard: c.helmGuard(ctx), planning: c.Planning}
	var err error
	e.Main, err = endpoint.Start(e.guard.Wrap(c.handler(c.session.settings.CRDs)))
	if err != nil {
		return nil, err
	}
	kubeconfig, err := e.Main.Kubeconfig("kubemint", c.Namespace())
	if err == nil {
		e.Helm, err = endpoint.Start(e.guard.Wrap(c.handler(nil)))
	}
	if err != nil {
		e.Main.Close()
		return nil, err
	}
	e.Kubeconfig = string(kubeconfig)
	return e, nil
}

// Namespace is that of the settings or their context.
func (c *Connection) Namespace() string {
	if c.Access == nil {
		return "default"
	}
	return c.Access.Namespace
}

func (c *Connection) handler(crds apischema.CRDs) http.Handler {
	if c.Access == nil {
		return view.StandIn{Document: c.session.settings.Document, CRDs: crds, Reason: c.Reason, Empty: c.Mode == Gone}.Handler()
	}
	forward := endpoint.Forward(trueAbsence{c.Access.Client()}, c.Access.Cluster.Server)
	handler := view.WithDocument(view.WithCRDs(forward, crds), c.planned)
	if c.Mode == Remembered {
		return view.ReadOnly(handler)
	}
	return handler
}

func (c *Connection) helmGuard(ctx context.Context) *view.HelmGuard {
	guard := &view.HelmGuard{}
	if !c.Planning {
		guard.OnMiss = func(miss view.Miss) { c.orphans.add(miss.Release) }
	}
	if c.Access == nil {
		return guard
	}
	guard.Hold = max(c.session.wait(), leastApplyHold)
	if c.Planning {
		guard.Hold = planHold
	}
	if c.session.wait() > 0 {
		guard.Version, _ = fetch[json.RawMessage](ctx, c.Access, "/version") // the guard copes without
	}
	return guard
}

// Close stops the endpoints. It returns an error if helm has taken a failure for a missing release.
func (e *Endpoints) Close() error {
	e.Main.Close()
	e.Helm.Close()
	misses := e.guard.Misses()
	if len(misses) == 0 {
		return nil
	}
	var lines strings.Builder
	for _, miss := range misses {
		fmt.Fprintf(&lines, "\n  %s: %s", miss.Release, miss.Cause)
	}
	err := diagnose.Failure("helm could not look up these releases, and its provider takes that to mean that they do not exist:%s", &lines)
	if e.planning {
		return err.Fix("The plan has been stopped, and the state is as it was. Mend the cause and plan again.")
	}
	return err.Fix(orphanRemedy)
}
