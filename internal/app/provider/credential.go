package provider

import (
	"context"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/ephemeral"
	"github.com/hashicorp/terraform-plugin-framework/ephemeral/schema"
	"github.com/hashicorp/terraform-plugin-framework/path"
)

// noHost stands for a cluster that does not exist yet. OpenTofu refuses an unknown result, and clients take an empty host for localhost.
const noHost = "https://no-cluster-yet.invalid"

// credentialResource is kubemint_credential.
type credentialResource struct{ provider *Provider }

type credentialModel struct {
	Cluster     string `tfsdk:"cluster"`
	Host        string `tfsdk:"host"`
	CA          string `tfsdk:"cluster_ca_certificate"`
	Token       string `tfsdk:"token"`
	Certificate string `tfsdk:"client_certificate"`
	Key         string `tfsdk:"client_key"`
	ExpiresAt   string `tfsdk:"expires_at"`
}

func (credentialResource) Metadata(_ context.Context, _ ephemeral.MetadataRequest, resp *ephemeral.MetadataResponse) {
	resp.TypeName = "kubemint_credential"
}

func (credentialResource) Schema(_ context.Context, _ ephemeral.SchemaRequest, resp *ephemeral.SchemaResponse) {
	resp.Schema = schema.Schema{
		MarkdownDescription: "The cluster's real credential, for a write-only argument. It is not renewed, and it is empty in a plan that " +
			"has no cluster, so configure providers from `kubemint_endpoint` instead.",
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
	model := credentialModel{Host: noHost}
	resp.Diagnostics.Append(req.Config.GetAttribute(ctx, path.Root(clusterName), &model.Cluster)...)
	a, err := connection.Access(ctx)
	if err == nil && a == nil && !connection.Planning {
		err = connection.Reason // a write-only argument would keep the empty credential for good
	}
	if err != nil {
		r.provider.fail(ctx, &resp.Diagnostics, "Cannot get a credential", err)
		return
	}
	if a != nil {
		minted, err := a.Credential(ctx)
		if err != nil {
			r.provider.fail(ctx, &resp.Diagnostics, "Cannot get a credential", err)
			return
		}
		model.Host, model.CA = a.Cluster.Server, string(a.Cluster.CA)
		model.Token, model.Certificate, model.Key = minted.Token, minted.Certificate, minted.Key
		if !minted.Expiry.IsZero() {
			model.ExpiresAt = minted.Expiry.Format(time.RFC3339)
		}
	}
	resp.Diagnostics.Append(resp.Result.Set(ctx, model)...)
}
