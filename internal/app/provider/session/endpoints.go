package session

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"os"
	"os/exec"
	"sync/atomic"

	"github.com/kubemint/kubemint/internal/app/provider/apischema"
	"github.com/kubemint/kubemint/internal/app/provider/view"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/proc"
	"github.com/kubemint/kubemint/internal/serve/endpoint"
)

// StandbyCommand is the argument with which the provider's program calls endpoint.ServeStandby.
const StandbyCommand = "standby"

// Endpoints are the two listeners of one kubemint_endpoint.
type Endpoints struct {
	Main       *endpoint.Endpoint
	Kubeconfig string // for Main
	// Helm lacks the named CRDs, which a chart's .Capabilities would take for installed.
	Helm     *endpoint.Endpoint
	Warnings []Warning

	connection  *Connection
	stopStandby func() // nil if there is none
}

// Serve starts the endpoints.
func (c *Connection) Serve(ctx context.Context) (*Endpoints, error) {
	e := &Endpoints{connection: c}
	options := endpoint.Options{Env: c.session.settings.Env, Applying: !c.Planning, OnFailure: c.tellHelmFailure}
	crds := e.installableCRDs(ctx)
	var err error
	e.Main, err = endpoint.Start(c.views(crds, crds), options)
	if err != nil {
		return nil, err
	}
	kubeconfig, err := e.Main.Kubeconfig("kubemint", c.namespace())
	if err == nil {
		options.OnlyHelm = true
		e.Helm, err = endpoint.Start(c.views(nil, crds), options)
	}
	if err != nil {
		e.Main.Close()
		return nil, err
	}
	e.Kubeconfig = string(kubeconfig)
	if !c.Planning {
		c.prefetch()
		e.startStandby()
	}
	return e, nil
}

// installableCRDs leaves out the named CRDs that helm will not create or upgrade, so that a
// manifest that needs one fails in the plan, as it does directly, and not after the release has been upgraded.
func (e *Endpoints) installableCRDs(ctx context.Context) apischema.CRDs {
	c := e.connection
	named := c.session.settings.CRDs
	if !named.InCRDsFolder() || !c.answered() {
		return named
	}
	installed, err := view.InstalledCRDs(ctx, c.chain())
	if err != nil {
		return named // as for a tenant, which cannot install a CRD either
	}
	installable, outdated := named.Installable(installed)
	if len(outdated) > 0 && c.Planning {
		e.Warnings = append(e.Warnings, Warning{"helm does not upgrade these CRDs",
			diagnose.Failure("The cluster lacks %s, or some of the fields that the chart now has. They are in the chart's crds/ folder, "+
				"which helm applies only at the first install, so manifests are planned with the cluster's own CRDs.", diagnose.Some(outdated)).
				Fix("To upgrade them, pass the `crds` attribute of helm_template in place of its `manifest`, and apply them with a " +
					"resource of their own, as docs/guides/upgrading-crds.md shows.")})
	}
	return installable
}

// startStandby is for an apply. A plan whose provider was killed fails, and loses nothing.
func (e *Endpoints) startStandby() {
	engine, found := proc.Find(os.Getppid())
	if !found {
		return
	}
	cmd := exec.Command(e.connection.session.settings.Env.Executable, StandbyCommand) //nolint:noctx // it is to outlive this process
	var err error
	e.stopStandby, err = endpoint.StartStandby(cmd, engine, e.Main, e.Helm)
	if err != nil {
		slog.Debug("no standby", "cause", err)
	}
}

func (c *Connection) namespace() string {
	if c.upstream == nil {
		return "default"
	}
	return c.upstream.access.Namespace
}

// views stacks the provider's own links on the chain. crds are those to show as installed, and late those that a chart may wait for.
func (c *Connection) views(crds, late apischema.CRDs) http.RoundTripper {
	var lookups *atomic.Int32
	if c.listsCRDs {
		lookups = new(atomic.Int32)
	}
	standIn := func(reason error) http.RoundTripper {
		return view.StandIn{Document: c.session.settings.Document, CRDs: crds, Reason: reason, Empty: c.Mode == Gone, Lookups: lookups}
	}
	if c.upstream == nil {
		return standIn(c.Reason)
	}
	var next http.RoundTripper = &view.Manifests{Next: c.chain(), CRDs: crds, ListsCRDs: c.listsCRDs, Planned: c.planned, Early: c.early}
	next = view.WithKinds(next, crds.Kinds())
	if !c.Planning {
		next = view.WithLateKinds(next, late.Kinds())
	}
	next = c.upstream.gate(next, standIn, c.Planning)
	switch {
	case c.Mode == Off && !c.Planning:
		return view.DeleteOnly(next)
	case c.Mode == Off, c.Mode == Remembered:
		return view.ReadOnly(next)
	}
	return next
}

// prefetch starts to fetch the schemas while the engine is still starting the other providers.
// An apply checks them only when they are asked for, since it may have changed a CRD by then.
func (c *Connection) prefetch() {
	switch {
	case !c.session.settings.Manifests || !c.answered():
	case c.Planning:
		c.early = view.Prefetch(c.session.running, c.chain())
	default:
		go view.Preload(c.session.running, c.chain())
	}
}

// tellHelmFailure is for an install, which says only that it cannot re-use the name. The
// engine skips Close once a resource has failed, so this goes straight to its stderr.
func (c *Connection) tellHelmFailure(err error) {
	engine, found := proc.Terraform()
	if found && !c.Planning {
		engine.Tell(diagnose.Explain(err).String())
	}
}

// Close stops the endpoints. It returns a failure that must fail the run, because a provider may have passed over it.
func (e *Endpoints) Close() error {
	if e.stopStandby != nil {
		e.stopStandby()
	}
	e.Main.Close()
	e.Helm.Close()
	// Without a cluster, a release with upgrade_install is planned as new. Any other use of the placeholder has failed already.
	if !e.connection.answered() {
		return nil
	}
	return cmp.Or(e.Helm.Err(), e.Main.Err())
}

// Retried returns a line for each cause for which requests were retried.
func (e *Endpoints) Retried() []string {
	if e.connection.upstream == nil {
		return nil
	}
	return e.connection.chain().Held()
}
