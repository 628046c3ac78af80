package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/path"
)

// planData is kubemint_plan.
type planData struct{ provider *Provider }

func (planData) Metadata(_ context.Context, _ datasource.MetadataRequest, resp *datasource.MetadataResponse) {
	resp.TypeName = "kubemint_plan"
}

func (planData) Schema(_ context.Context, _ datasource.SchemaRequest, resp *datasource.SchemaResponse) {
	resp.Schema = schema.Schema{
		MarkdownDescription: "Decides which cluster a plan reads, and freezes that choice in the plan so that the apply can check it. " +
			"It must be read at plan, so never give it `depends_on`. `modules/cluster-state` holds one.",
		Attributes: map[string]schema.Attribute{
			"after": schema.StringAttribute{Required: true,
				MarkdownDescription: "A local value that is always known and refers to `kubemint_cluster`, which orders this read after it."},
			"ref": schema.StringAttribute{Computed: true, Sensitive: true,
				MarkdownDescription: "The value for the `cluster` argument of the ephemeral resources. It holds no secret " +
					"unless `remember_secrets` is set."},
		},
	}
}

func (d planData) Read(ctx context.Context, _ datasource.ReadRequest, resp *datasource.ReadResponse) {
	ref, warnings, err := d.provider.session.Plan(ctx)
	addWarnings(&resp.Diagnostics, append(warnings, d.provider.session.RenewWarnings()...))
	if err != nil {
		d.provider.fail(ctx, &resp.Diagnostics, "Cannot use the cluster", err)
		return
	}
	resp.Diagnostics.Append(resp.State.SetAttribute(ctx, path.Root("ref"), ref)...)
}
