package session

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"os"
	"os/exec"
	"sync/atomic"

	"github.com/kubemint/kubemint/internal/app/provider/restrict"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/proc"
	"github.com/kubemint/kubemint/internal/serve/adapter/helm"
	"github.com/kubemint/kubemint/internal/serve/adapter/manifest"
	"github.com/kubemint/kubemint/internal/serve/apischema"
	"github.com/kubemint/kubemint/internal/serve/endpoint"
	"github.com/kubemint/kubemint/internal/serve/proxy"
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
	manifests   *manifest.Adapter // nil without a cluster
	stopStandby func()            // nil if there is none
}

// Serve starts the endpoints.
func (c *Connection) Serve(ctx context.Context) (*Endpoints, error) {
	e := &Endpoints{connection: c}
	crds := e.installableCRDs(ctx)
	upstreams := e.upstreams(crds)
	options := endpoint.Options{Env: c.session.settings.Env}
	// A plan waits for nothing and writes nothing, and reports a failed lookup by itself.
	if !c.Planning {
		options.Options = helm.Options{Applying: true, Recover: true, Interrupt: c.session.running, Tell: c.session.tell}
	}
	if !c.Planning && c.upstream != nil {
		options.LateKinds = crds.Kinds()
	}
	var err error
	e.Main, err = endpoint.Start(upstreams, options)
	if err != nil {
		return nil, err
	}
	kubeconfig, err := e.Main.Kubeconfig("kubemint", c.namespace())
	if err == nil {
		options.OnlyHelm = true
		e.Helm, err = endpoint.Start(upstreams, options)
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
	installed, err := manifest.InstalledCRDs(ctx, c.proxy())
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

// upstreams returns what each client's requests go to. crds are those to show as installed, to all but helm.
func (e *Endpoints) upstreams(crds apischema.CRDs) endpoint.Upstreams {
	c := e.connection
	stub := manifest.Stub{Document: c.session.settings.Document, CRDs: crds, Reason: c.Reason, Empty: c.Mode == Gone}
	if c.listsCRDs {
		stub.Lookups = new(atomic.Int32)
	}
	if c.upstream == nil {
		to := endpoint.Upstreams{Default: stub, Helm: helm.WithoutCluster(stub, c.Reason)}
		if !stub.Empty {
			// The kubectl provider drops an object whose kind discovery lacks, and a data source would report the stub's version.
			to.Kubectl = proxy.HandlerFunc(func(proxy.Request) (*http.Response, error) { return nil, c.Reason })
		}
		return to
	}
	e.manifests = &manifest.Adapter{Next: c.proxy(), CRDs: crds, ListsCRDs: c.listsCRDs, Planned: c.planned, Early: c.early}
	manifests := c.upstream.gate(manifest.WithKinds(e.manifests, crds.Kinds()))
	if c.Planning {
		manifests = c.upstream.orStub(manifests, stub)
	}
	return endpoint.Upstreams{
		Default:  c.restricted(c.upstream.gate(manifest.WithKinds(c.proxy(), crds.Kinds()))),
		Helm:     c.restricted(c.upstream.gate(c.proxy())),
		Manifest: c.restricted(manifests),
	}
}

func (c *Connection) restricted(next proxy.Handler) proxy.Handler {
	switch {
	case c.Mode == Off && !c.Planning:
		return restrict.DeleteOnly(next)
	case c.Mode == Off, c.Mode == Recorded:
		return restrict.ReadOnly(next)
	}
	return next
}

// prefetch starts to fetch the schemas while the engine is still starting the other providers.
// An apply checks them only when they are asked for, since it may have changed a CRD by then.
func (c *Connection) prefetch() {
	switch {
	case !c.session.settings.Manifests || !c.answered():
	case c.Planning:
		c.early = manifest.Prefetch(c.session.running, c.proxy())
	default:
		go manifest.Preload(c.session.running, c.proxy())
	}
}

// Explain tells the user what may have made the run fail.
func (e *Endpoints) Explain() {
	e.Helm.Explain()
	e.Main.Explain()
	if e.manifests == nil {
		return
	}
	if hint := e.manifests.Hint(); hint != nil {
		e.connection.session.tell(hint)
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
	return e.connection.proxy().Retried()
}
