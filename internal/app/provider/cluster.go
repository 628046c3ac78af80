package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/kubemint/kubemint/internal/app/provider/clusterstate"
	"github.com/kubemint/kubemint/internal/app/provider/session"
)

// clusterResource is kubemint_cluster.
type clusterResource struct{ provider *Provider }

var (
	_ resource.ResourceWithModifyPlan  = clusterResource{}
	_ resource.ResourceWithImportState = clusterResource{}
)

// pendingKey holds a session.Pending in the resource's private state. At apply, the engines plan the resource again, with known
// settings and no refresh. Without this mark, that second plan would find no change, and so contradict the first.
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
		MarkdownDescription: "Records which cluster the state belongs to, and the provider's last known settings, so that a plan can " +
			"read the cluster while they are unknown. It creates nothing in the cluster. `modules/cluster-state` holds one.",
		Attributes: map[string]schema.Attribute{
			"id":                     computed("Names the recorded cluster, for `KUBEMINT_CLUSTER_GONE`."),
			"host":                   computed("URL of the API server."),
			"cluster_ca_certificate": computed("The cluster's CA, in PEM."),
			"config_context":         computed("The context in use, if the settings name a kubeconfig."),
			"kubeconfig_path": computed("Path, from the root module, of a kubeconfig for the cluster that holds no secret. " +
				"It is unknown at the first plan and never changes afterwards."),
			"settings": schema.StringAttribute{Computed: true, Sensitive: true,
				MarkdownDescription: "The recorded settings, as JSON. Inline secrets, and programs' variables and arguments, are left out " +
					"unless `remember_secrets` is set."},
		},
	}
}

// stateOf parses the state of a kubemint_cluster. It returns nil if there is none, or if it cannot be read.
func stateOf(ctx context.Context, state tfsdk.State, diags *diag.Diagnostics) *clusterstate.State {
	if state.Raw.IsNull() {
		return nil
	}
	var model clusterModel
	diags.Append(state.Get(ctx, &model)...)
	st, err := clusterstate.Parse(model.ID.ValueString(), model.KubeconfigPath.ValueString(), model.Settings.ValueString())
	if err != nil {
		addError(diags, "Cannot read the recorded cluster", err)
	}
	return st
}

func modelOf(st *clusterstate.State) clusterModel {
	return clusterModel{
		ID:             types.StringValue(st.ID),
		Host:           types.StringValue(st.Host),
		CA:             types.StringValue(st.CA),
		Context:        types.StringValue(st.Context),
		KubeconfigPath: types.StringValue(st.KubeconfigPath),
		Settings:       types.StringValue(st.JSON()),
	}
}

// ImportState takes any ID. The refresh that follows fills in the cluster that the settings lead to.
func (r clusterResource) ImportState(ctx context.Context, _ resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	resp.Diagnostics.Append(resp.State.Set(ctx, modelOf(r.provider.session.NewState()))...)
}

func (r clusterResource) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	st := stateOf(ctx, req.State, &resp.Diagnostics)
	if st == nil {
		return
	}
	st, pending, err := r.provider.session.Refresh(ctx, st)
	if err != nil {
		r.provider.fail(ctx, &resp.Diagnostics, "Cannot use the cluster", err)
		return
	}
	resp.Diagnostics.Append(resp.Private.SetKey(ctx, pendingKey, []byte(pending))...)
	resp.Diagnostics.Append(resp.State.Set(ctx, modelOf(st))...)
}

// ModifyPlan passes the state to the session too, since -refresh=false skips Read.
func (r clusterResource) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	st := stateOf(ctx, req.State, &resp.Diagnostics)
	if st == nil {
		return
	}
	r.provider.session.SetState(st)
	mark, diags := req.Private.GetKey(ctx, pendingKey)
	resp.Diagnostics.Append(diags...)
	if req.Plan.Raw.IsNull() {
		warnings, err := r.provider.session.CheckDestroy(ctx, st, session.Pending(mark))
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
		KubeconfigPath: types.StringValue(st.KubeconfigPath),
	})...)
}

func (r clusterResource) Create(ctx context.Context, _ resource.CreateRequest, resp *resource.CreateResponse) {
	r.save(ctx, nil, session.NothingPending, &resp.State, &resp.Diagnostics)
}

func (r clusterResource) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	previous := stateOf(ctx, req.State, &resp.Diagnostics)
	mark, diags := req.Private.GetKey(ctx, pendingKey)
	resp.Diagnostics.Append(diags...)
	if previous != nil {
		r.save(ctx, previous, session.Pending(mark), &resp.State, &resp.Diagnostics)
	}
	if !resp.Diagnostics.HasError() {
		resp.Diagnostics.Append(resp.Private.SetKey(ctx, pendingKey, nil)...)
	}
}

func (r clusterResource) save(ctx context.Context, previous *clusterstate.State, pending session.Pending, state *tfsdk.State,
	diags *diag.Diagnostics,
) {
	st, warnings, err := r.provider.session.Save(ctx, previous, pending)
	addWarnings(diags, warnings)
	if err != nil {
		r.provider.fail(ctx, diags, "Cannot use the cluster", err)
		return
	}
	diags.Append(state.Set(ctx, modelOf(st))...)
}

func (r clusterResource) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	st := stateOf(ctx, req.State, &resp.Diagnostics)
	if st != nil {
		r.provider.session.Forget(st)
	}
}
