package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/kubemint/kubemint/internal/app/provider/memory"
	"github.com/kubemint/kubemint/internal/app/provider/session"
)

// clusterResource is kubemint_cluster.
type clusterResource struct{ provider *Provider }

var (
	_ resource.ResourceWithModifyPlan  = clusterResource{}
	_ resource.ResourceWithImportState = clusterResource{}
)

// pendingKey marks, in the private state, a refresh that could not learn the cluster. The engines plan the resource
// again at apply, with known settings and no refresh, and only this tells that plan to keep its update.
const pendingKey = "pending"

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
		MarkdownDescription: "Remembers which cluster the state belongs to, and the provider's last known settings, so that a plan can " +
			"read the cluster while they are unknown. It creates nothing in the cluster. `modules/cluster-state` holds one.",
		Attributes: map[string]schema.Attribute{
			"id":                     computed("Names the remembered cluster, for `KUBEMINT_CLUSTER_GONE`."),
			"host":                   computed("URL of the API server."),
			"cluster_ca_certificate": computed("The cluster's CA, in PEM."),
			"config_context":         computed("The context in use, if the settings name a kubeconfig."),
			"kubeconfig_path": computed("Path, from the root module, of a kubeconfig for the cluster that holds no secret. " +
				"It is unknown at the first plan and never changes afterwards."),
			"settings": schema.StringAttribute{Computed: true, Sensitive: true,
				MarkdownDescription: "The remembered settings, as JSON. Inline secrets, and programs' variables and arguments, are left out " +
					"unless `remember_secrets` is set."},
		},
	}
}

// memoryOf returns what a state remembers, or nil if there is no state or it cannot be read.
func memoryOf(ctx context.Context, state tfsdk.State, diags *diag.Diagnostics) *memory.Memory {
	if state.Raw.IsNull() {
		return nil
	}
	var model clusterModel
	diags.Append(state.Get(ctx, &model)...)
	m, err := memory.Parse(model.ID.ValueString(), model.KubeconfigPath.ValueString(), model.Settings.ValueString())
	if err != nil {
		addError(diags, "Cannot read the remembered cluster", err)
	}
	return m
}

func modelOf(m *memory.Memory) clusterModel {
	return clusterModel{
		ID:             types.StringValue(m.ID),
		Host:           types.StringValue(m.Host),
		CA:             types.StringValue(m.CA),
		Context:        types.StringValue(m.Context),
		KubeconfigPath: types.StringValue(m.KubeconfigPath),
		Settings:       types.StringValue(m.JSON()),
	}
}

// ImportState takes any ID. The refresh that follows fills in the cluster that the settings lead to.
func (r clusterResource) ImportState(ctx context.Context, _ resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	resp.Diagnostics.Append(resp.State.Set(ctx, modelOf(r.provider.session.NewMemory()))...)
}

func (r clusterResource) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	m := memoryOf(ctx, req.State, &resp.Diagnostics)
	if m == nil {
		return
	}
	m, pending, err := r.provider.session.Refresh(ctx, m)
	if err != nil {
		r.provider.fail(ctx, &resp.Diagnostics, "Cannot use the cluster", err)
		return
	}
	resp.Diagnostics.Append(resp.Private.SetKey(ctx, pendingKey, []byte(pending))...)
	resp.Diagnostics.Append(resp.State.Set(ctx, modelOf(m))...)
}

// ModifyPlan hands the memory over too, since -refresh=false skips Read.
func (r clusterResource) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	m := memoryOf(ctx, req.State, &resp.Diagnostics)
	if m == nil {
		return
	}
	r.provider.session.Remember(m)
	mark, diags := req.Private.GetKey(ctx, pendingKey)
	resp.Diagnostics.Append(diags...)
	if req.Plan.Raw.IsNull() {
		warnings, err := r.provider.session.CheckDestroy(ctx, m, session.Pending(mark))
		addWarnings(&resp.Diagnostics, warnings)
		if err != nil {
			r.provider.fail(ctx, &resp.Diagnostics, "Cannot use the cluster", err)
		}
		return
	}
	if mark == nil && !r.provider.session.Unknown() {
		return
	}
	unknown := types.StringUnknown()
	resp.Diagnostics.Append(resp.Plan.Set(ctx, clusterModel{
		ID: unknown, Host: unknown, CA: unknown, Context: unknown, Settings: unknown,
		KubeconfigPath: types.StringValue(m.KubeconfigPath),
	})...)
}

func (r clusterResource) Create(ctx context.Context, _ resource.CreateRequest, resp *resource.CreateResponse) {
	r.save(ctx, nil, session.NothingPending, &resp.State, &resp.Diagnostics)
}

func (r clusterResource) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	previous := memoryOf(ctx, req.State, &resp.Diagnostics)
	mark, diags := req.Private.GetKey(ctx, pendingKey)
	resp.Diagnostics.Append(diags...)
	if previous != nil {
		r.save(ctx, previous, session.Pending(mark), &resp.State, &resp.Diagnostics)
	}
	if !resp.Diagnostics.HasError() {
		resp.Diagnostics.Append(resp.Private.SetKey(ctx, pendingKey, nil)...)
	}
}

func (r clusterResource) save(ctx context.Context, previous *memory.Memory, pending session.Pending, state *tfsdk.State,
	diags *diag.Diagnostics,
) {
	m, warnings, err := r.provider.session.Save(ctx, previous, pending)
	addWarnings(diags, warnings)
	if err != nil {
		r.provider.fail(ctx, diags, "Cannot use the cluster", err)
		return
	}
	diags.Append(state.Set(ctx, modelOf(m))...)
}

func (r clusterResource) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	m := memoryOf(ctx, req.State, &resp.Diagnostics)
	if m != nil {
		r.provider.session.Forget(m)
	}
}
