package provider

import (
	"context"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/ephemeral"
	"github.com/hashicorp/terraform-plugin-framework/ephemeral/schema"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

// credentialResource is kubemint_credential.
type credentialResource struct{ provider *Provider }

type credentialModel struct {
	Cluster     types.String `tfsdk:"cluster"`
	Host        types.String `tfsdk:"host"`
	CA          types.String `tfsdk:"cluster_ca_certificate"`
	Token       types.String `tfsdk:"token"`
	Certificate types.String `tfsdk:"client_certificate"`
	Key         types.String `tfsdk:"client_key"`
	ExpiresAt   types.String `tfsdk:"expires_at"`
}

func (credentialResource) Metadata(_ context.Context, _ ephemeral.MetadataRequest, resp *ephemeral.MetadataResponse) {
	resp.TypeName = "kubemint_credential"
}

func (credentialResource) Schema(_ context.Context, _ ephemeral.SchemaRequest, resp *ephemeral.SchemaResponse) {
	resp.Schema = schema.Schema{
		MarkdownDescription: "The cluster's real credential, for a write-only argument. It is not renewed, and it is unknown while there " +
			"is no cluster, so configure providers from `kubemint_endpoint` instead.",
		Attributes: map[string]schema.Attribute{
			clusterName:              clusterAttribute(),
			"host":                   result("URL of the API server."),
			"cluster_ca_certificate": result("The cluster's CA, in PEM."),
			"token":                  secretResult("Bearer token, or empty."),
			"client_certificate":     result("Client certificate in PEM, or empty."),
			"client_key":             secretResult("That certificate's private key, or empty."),
			"expires_at":             result("When the credential ends, in RFC 3339, or empty if that is not known."),
		},
	}
}

func (r credentialResource) Open(ctx context.Context, req ephemeral.OpenRequest, resp *ephemeral.OpenResponse) {
	connection := r.provider.connect(ctx, req, resp)
	if connection == nil {
		return
	}
	unknown := types.StringUnknown()
	model := credentialModel{Host: unknown, CA: unknown, Token: unknown, Certificate: unknown, Key: unknown, ExpiresAt: unknown}
	resp.Diagnostics.Append(req.Config.GetAttribute(ctx, path.Root(clusterName), &model.Cluster)...)
	if connection.Access != nil {
		minted, err := connection.Access.Credential(ctx)
		if err != nil {
			addError(&resp.Diagnostics, "Cannot get a credential", err)
			return
		}
		cluster := connection.Access.Cluster
		model.Host, model.CA = types.StringValue(cluster.Server), types.StringValue(string(cluster.CA))
		model.Token = types.StringValue(minted.Token)
		model.Certificate, model.Key = types.StringValue(minted.Certificate), types.StringValue(minted.Key)
		model.ExpiresAt = types.StringValue("")
		if !minted.Expiry.IsZero() {
			model.ExpiresAt = types.StringValue(minted.Expiry.Format(time.RFC3339))
		}
	}
	resp.Diagnostics.Append(resp.Result.Set(ctx, model)...)
}
