package provider

import (
	"context"
	"encoding/json"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/kubemint/kubemint/internal/app/provider/session"
	"github.com/kubemint/kubemint/internal/base/diagnose"
)

// clusterResource is kubemint_cluster.
type clusterResource struct{ provider *Provider }

var _ resource.ResourceWithModifyPlan = clusterResource{}

type clusterModel struct {
	ID             types.String `tfsdk:"id"`
	Host           types.String `tfsdk:"host"`
	CA             types.String `tfsdk:"cluster_ca_certificate"`
	Context        types.String `tfsdk:"config_context"`
	KubeconfigPath types.String `tfsdk:"kubeconfig_path"`
	Settings       types.String `tfsdk:"settings"`
}

func (clusterResource) Metadata(_ context.Context, _ resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = "kubemint_cluster"
}

func (clusterResource) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	computed := func(text string) schema.Attribute {
		return schema.StringAttribute{Computed: true, MarkdownDescription: text}
	}
	resp.Schema = schema.Schema{
		Version: 1,
		MarkdownDescription: "Remembers the provider's last known settings, so that a plan can read the cluster while they are unknown. " +
			"It creates nothing in the cluster. `modules/cluster-state` holds one.",
		Attributes: map[string]schema.Attribute{
			"id":                     computed("Names the remembered cluster, for `cluster_gone`."),
			"host":                   computed("URL of the API server."),
			"cluster_ca_certificate": computed("The cluster's CA, in PEM."),
			"config_context":         computed("The context in use, if the settings name a kubeconfig."),
			"kubeconfig_path": computed("Path, from the root module, of a kubeconfig for the cluster that holds no secret. " +
				"It is unknown at the first plan and never changes afterwards."),
			"settings": schema.StringAttribute{Computed: true, Sensitive: true,
				MarkdownDescription: "The remembered settings, as JSON. Inline secrets are left out unless `remember_secrets` is set."},
		},
	}
}

// memoryOf returns what a state remembers, or nil if there is no state or it cannot be read.
func memoryOf(ctx context.Context, state tfsdk.State, diags *diag.Diagnostics) *session.Memory {
	if state.Raw.IsNull() {
		return nil
	}
	var model clusterModel
	diags.Append(state.Get(ctx, &model)...)
	memory := &session.Memory{ID: model.ID.ValueString(), KubeconfigPath: model.KubeconfigPath.ValueString()}
	err := json.Unmarshal([]byte(model.Settings.ValueString()), &memory.Record)
	if err != nil {
		addError(diags, "Cannot read the remembered cluster", diagnose.Failure("the settings of kubemint_cluster are damaged").
			Fix("Remove that resource with `state rm`. The next apply with known settings creates it again."))
		return nil
	}
	return memory
}

func (r clusterResource) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	r.provider.session.Remember(memoryOf(ctx, req.State, &resp.Diagnostics))
}

// ModifyPlan hands the memory over too, since -refresh=false skips Read.
func (r clusterResource) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	memory := memoryOf(ctx, req.State, &resp.Diagnostics)
	if memory == nil || req.Plan.Raw.IsNull() {
		return
	}
	r.provider.session.Remember(memory)
	if !r.provider.session.Outdates(ctx, memory) {
		return
	}
	unknown := types.StringUnknown()
	resp.Diagnostics.Append(resp.Plan.Set(ctx, clusterModel{
		ID: unknown, Host: unknown, CA: unknown, Context: unknown, Settings: unknown,
		KubeconfigPath: types.StringValue(memory.KubeconfigPath),
	})...)
}

func (r clusterResource) Create(ctx context.Context, _ resource.CreateRequest, resp *resource.CreateResponse) {
	r.save(ctx, nil, &resp.State, &resp.Diagnostics)
}

func (r clusterResource) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	previous := memoryOf(ctx, req.State, &resp.Diagnostics)
	if previous != nil {
		r.save(ctx, previous, &resp.State, &resp.Diagnostics)
	}
}

func (r clusterResource) save(ctx context.Context, previous *session.Memory, state *tfsdk.State, diags *diag.Diagnostics) {
	memory, warnings, err := r.provider.session.Save(ctx, previous)
	addWarnings(diags, warnings)
	if err != nil {
		addError(diags, "Cannot use the cluster", err)
		return
	}
	diags.Append(state.Set(ctx, clusterModel{
		ID:             types.StringValue(memory.ID),
		Host:           types.StringValue(memory.Host),
		CA:             types.StringValue(memory.CA),
		Context:        types.StringValue(memory.Context),
		KubeconfigPath: types.StringValue(memory.KubeconfigPath),
		Settings:       types.StringValue(memory.JSON()),
	})...)
}

func (r clusterResource) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	memory := memoryOf(ctx, req.State, &resp.Diagnostics)
	if memory != nil {
		r.provider.session.Forget(memory)
	}
}
