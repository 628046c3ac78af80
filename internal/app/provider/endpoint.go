package provider

import (
	"context"
	"errors"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/ephemeral"
	"github.com/hashicorp/terraform-plugin-framework/ephemeral/schema"
	"github.com/hashicorp/terraform-plugin-framework/path"

	"github.com/kubemint/kubemint/internal/serve/endpoint"
)

// endpointResource is kubemint_endpoint.
type endpointResource struct{ provider *Provider }

var _ ephemeral.EphemeralResourceWithClose = endpointResource{}

type addressModel struct {
	Host  string `tfsdk:"host"`
	Token string `tfsdk:"token"`
	CA    string `tfsdk:"cluster_ca_certificate"`
}

type endpointModel struct {
	addressModel
	Cluster    string       `tfsdk:"cluster"`
	Kubeconfig string       `tfsdk:"kubeconfig"`
	Path       string       `tfsdk:"kubeconfig_path"`
	Helm       addressModel `tfsdk:"helm"`
}

func addressAttributes() map[string]schema.Attribute {
	return map[string]schema.Attribute{
		"host":                   result("URL of the endpoint, on this machine."),
		"token":                  secretResult("Token that the endpoint accepts. The cluster does not, and it ends with the run."),
		"cluster_ca_certificate": result("CA of the endpoint, in PEM."),
	}
}

func addressOf(served *endpoint.Endpoint) addressModel {
	return addressModel{Host: served.URL, Token: served.Token, CA: string(served.CA)}
}

func (endpointResource) Metadata(_ context.Context, _ ephemeral.MetadataRequest, resp *ephemeral.MetadataResponse) {
	resp.TypeName = "kubemint_endpoint"
}

func (endpointResource) Schema(_ context.Context, _ ephemeral.SchemaRequest, resp *ephemeral.SchemaResponse) {
	attributes := addressAttributes()
	attributes[clusterName] = clusterAttribute()
	attributes["kubeconfig"] = secretResult("Text of a kubeconfig for the endpoint.")
	attributes["kubeconfig_path"] = result("Absolute path of a file with that text, for `local-exec`. It lasts as long as the endpoint.")
	attributes["helm"] = schema.SingleNestedAttribute{Computed: true, Attributes: addressAttributes(),
		MarkdownDescription: "The helm provider's `kubernetes` argument: `host`, `token` and `cluster_ca_certificate` of a second " +
			"endpoint, which does not show the `crds` as installed."}
	resp.Schema = schema.Schema{
		MarkdownDescription: "An authenticating proxy to the cluster, on this machine, for the length of one plan or apply. " +
			"Declare it in the root module: OpenTofu closes one that is inside a module before the apply ends.",
		Attributes: attributes,
	}
}

func (r endpointResource) Open(ctx context.Context, req ephemeral.OpenRequest, resp *ephemeral.OpenResponse) {
	err := r.provider.checkVariables()
	if err != nil {
		addError(&resp.Diagnostics, "A provider would not use the endpoint", err)
		return
	}
	connection := r.provider.connect(ctx, req, resp)
	if connection == nil {
		return
	}
	endpoints, err := connection.Serve(ctx)
	if err != nil {
		addError(&resp.Diagnostics, "Cannot open the endpoint", err)
		return
	}
	addWarnings(&resp.Diagnostics, endpoints.Warnings)
	file := &endpointFile{endpoint: endpoints}
	r.provider.keepOpen(ctx, resp, file)
	model := endpointModel{addressModel: addressOf(endpoints.Main), Kubeconfig: endpoints.Kubeconfig, Helm: addressOf(endpoints.Helm)}
	model.Path, err = file.write(ctx, endpoints.Kubeconfig)
	if err != nil {
		addError(&resp.Diagnostics, "Cannot open the endpoint", err)
		return
	}
	resp.Diagnostics.Append(req.Config.GetAttribute(ctx, path.Root(clusterName), &model.Cluster)...)
	resp.Diagnostics.Append(resp.Result.Set(ctx, model)...)
}

// Close says what the endpoint has retried. An error here fails the run, and a plan that has failed cannot be applied.
func (r endpointResource) Close(ctx context.Context, req ephemeral.CloseRequest, resp *ephemeral.CloseResponse) {
	file, ok := r.provider.takeOpened(ctx, req, resp).(*endpointFile)
	if !ok {
		return
	}
	file.passed = true
	if err := file.Close(); err != nil {
		addError(&resp.Diagnostics, "A provider went on after a failed request", err)
	}
	if causes := file.endpoint.Retried(); len(causes) > 0 {
		resp.Diagnostics.AddWarning("kubemint retried requests until a fault had passed", detail(errors.New(strings.Join(causes, "\n"))))
	}
}
