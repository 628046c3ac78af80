// Package provider is kubemint behind Terraform's plugin protocol. It turns
// blocks into calls on a session, and errors into diagnostics.
package provider

import (
	"context"
	"io"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/ephemeral"
	framework "github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/provider/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource"

	"github.com/kubemint/kubemint/internal/app/provider/session"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/proc"
)

// Address is the provider's name in Terraform's registry.
const Address = "registry.terraform.io/kubemint/kubemint"

// A Provider serves one provider block. The engines start a process for each block, and again for each plan and apply.
type Provider struct {
	version string
	env     environ.Environment
	session *session.Session // set by Configure, which the engines call before any resource
	opened  sync.Map         // an io.Closer for each open ephemeral resource, by its handle
	// checkVariables is set by Configure too. Only a configuration that opens an endpoint needs it.
	checkVariables func() error
	// running ends when the engine asks the provider to stop.
	running context.Context
	stop    context.CancelFunc
	// log is the context of Configure, which has the engine's logger.
	log atomic.Pointer[context.Context]
}

var _ framework.ProviderWithEphemeralResources = (*Provider)(nil)

// New returns a provider that reads its settings in env.
func New(version string, env environ.Environment) *Provider {
	running, stop := context.WithCancel(context.Background())
	return &Provider{version: version, env: env, running: running, stop: stop}
}

// Close ends what the provider has started.
func (p *Provider) Close() {
	// After a failure, the engines close no ephemeral resource.
	for _, opened := range p.opened.Range {
		_ = opened.(io.Closer).Close()
	}
	if p.session != nil {
		p.session.Close()
	}
}

// Metadata names the provider.
func (p *Provider) Metadata(_ context.Context, _ framework.MetadataRequest, resp *framework.MetadataResponse) {
	resp.TypeName, resp.Version = "kubemint", p.version
}

// Schema describes the provider block.
func (p *Provider) Schema(_ context.Context, _ framework.SchemaRequest, resp *framework.SchemaResponse) {
	resp.Schema = schema.Schema{
		MarkdownDescription: "Gives the kubernetes and helm providers an address for one cluster, even while that cluster's own values " +
			"are unknown. Use one provider block, or alias, for each cluster and identity.",
		Attributes: providerAttributes(),
		Blocks:     providerBlocks(),
	}
}

// ValidateConfig checks the values that are known.
func (p *Provider) ValidateConfig(_ context.Context, req framework.ValidateConfigRequest, resp *framework.ValidateConfigResponse) {
	readKeys(withKubernetesNames(req.Config.Raw, &resp.Diagnostics), providerKeys(), &resp.Diagnostics)
	readRenew(req.Config.Raw, &resp.Diagnostics)
}

// Configure starts the session.
func (p *Provider) Configure(ctx context.Context, req framework.ConfigureRequest, resp *framework.ConfigureResponse) {
	p.log.Store(&ctx)
	root := checkWiring(p.env, req.TerraformVersion, &resp.Diagnostics)
	settings := readSettings(ctx, req.Config, p.env, &resp.Diagnostics)
	if resp.Diagnostics.HasError() {
		return
	}
	settings.Manifests, settings.ListsCRDs = hasManifests(root), mayListCRDs(root)
	settings.Tell = tellEngine
	p.checkVariables = func() error { return checkVariables(settings.Spec, p.env, root) }
	p.session = session.New(settings)
	context.AfterFunc(p.running, p.session.Interrupt)
	// Only here can an error point at a line of the provider block. Other failures wait for a resource that needs the cluster.
	err := p.session.Check(ctx)
	if err != nil && diagnose.Explain(err).Usage {
		addKeyError(&resp.Diagnostics, "Invalid kubemint settings", err, providerKeys(), settings.Spec)
	}
}

// tellEngine writes to the engine's own stderr, since it hides a provider's.
func tellEngine(note string) {
	if engine, found := proc.Terraform(); found {
		engine.Tell(note)
	}
}

// fail reports err, and leaves it for `doctor` to show.
func (p *Provider) fail(ctx context.Context, diags *diag.Diagnostics, summary string, err error) {
	p.session.Record(ctx, err)
	addWarnings(diags, p.session.RenewWarnings())
	addError(diags, summary, err)
}

// Resources lists the managed resources.
func (p *Provider) Resources(context.Context) []func() resource.Resource {
	return []func() resource.Resource{func() resource.Resource { return clusterResource{p} }}
}

// DataSources lists the data sources.
func (p *Provider) DataSources(context.Context) []func() datasource.DataSource {
	return []func() datasource.DataSource{func() datasource.DataSource { return planData{p} }}
}

// EphemeralResources lists the ephemeral resources.
func (p *Provider) EphemeralResources(context.Context) []func() ephemeral.EphemeralResource {
	return []func() ephemeral.EphemeralResource{
		func() ephemeral.EphemeralResource { return endpointResource{p} },
		func() ephemeral.EphemeralResource { return tunnelResource{p} },
		func() ephemeral.EphemeralResource { return credentialResource{p} },
	}
}
