package provider

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/provider/schema"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/kubemint/kubemint/internal/app/provider/clusterstate"
	"github.com/kubemint/kubemint/internal/app/provider/session"
	"github.com/kubemint/kubemint/internal/app/terraform"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/cluster/access"
	"github.com/kubemint/kubemint/internal/serve/apischema"
)

// The provider block's attributes that are not keys of a spec.
const (
	crdsName            = "crds"
	openAPIName         = "openapi"
	clusterGoneName     = "cluster_gone"
	rememberSecretsName = "remember_secrets"
)

func providerKeys() spec.Schema { return access.Schema.For(spec.Provider) }

func providerAttributes() map[string]schema.Attribute {
	attributes := map[string]schema.Attribute{
		renewName: renewAttribute(),
		crdsName: schema.ListAttribute{Optional: true, ElementType: types.StringType,
			MarkdownDescription: "Texts of the CRDs that this apply installs, as YAML or JSON, so that `kubernetes_manifest` can plan their " +
				"kinds. Objects of other kinds in them are skipped. Must be known at plan."},
		openAPIName: schema.StringAttribute{Optional: true,
			MarkdownDescription: "Text of a cluster's `/openapi/v2`, used to plan built-in kinds while there is no cluster to ask " +
				"(default: the one built into the provider). Must be known at plan."},
		clusterGoneName: schema.StringAttribute{Optional: true,
			MarkdownDescription: "ID of a recorded cluster that is being replaced or no longer exists, so that it counts as empty. " +
				"Prefer the variable `KUBEMINT_CLUSTER_GONE`, which does the same for one run."},
		rememberSecretsName: schema.BoolAttribute{Optional: true,
			MarkdownDescription: "Keep inline secrets, and programs' variables and arguments, in the state and in saved plans, " +
				"**even those that come from ephemeral values**, so that any machine can plan while the settings are unknown."},
	}
	maps.Copy(attributes, kubernetesAttributes())
	for _, key := range providerKeys().Keys() {
		attributes[terraform.VariableName(key.Name)] = keyAttribute(key)
	}
	return attributes
}

func readSettings(ctx context.Context, config tfsdk.Config, env environ.Environment, diags *diag.Diagnostics) session.Settings {
	settings := readKeys(withKubernetesNames(config.Raw, diags), providerKeys(), diags)
	settings.Env, settings.Renew = env, readRenew(config.Raw, diags)
	settings.Spec = spec.Spec{spec.RefuseKey.Name: "true"}.With(settings.Spec)
	settings.ClusterGone = strings.TrimSpace(readKnown[types.String](ctx, config, clusterGoneName, diags).ValueString())
	if settings.ClusterGone != "" && !clusterstate.IsID(settings.ClusterGone) {
		addAttributeError(diags, path.Root(clusterGoneName), "Invalid kubemint settings", errNoID(clusterGoneName, settings.ClusterGone))
	}
	for id := range strings.SplitSeq(env.Vars.Get(session.GoneVar), ",") {
		id = strings.TrimSpace(id)
		if id != "" && !clusterstate.IsID(id) {
			addError(diags, "Invalid kubemint settings", errNoID(session.GoneVar, id))
		}
		settings.GoneForRun = append(settings.GoneForRun, id)
	}
	settings.RememberSecrets = readKnown[types.Bool](ctx, config, rememberSecretsName, diags).ValueBool()
	settings.CRDs = readCRDs(readKnown[types.List](ctx, config, crdsName, diags), diags)
	settings.Document = readDocument(readKnown[types.String](ctx, config, openAPIName, diags).ValueString(), diags)
	checkKubeconfigUser(ctx, config.Raw, settings, diags)
	return settings
}

func errNoID(name, value string) error {
	return diagnose.Usage("%s must be the ID of a cluster, which has 12 small letters and digits, and not %.40q", name, value).
		Fix("Leave it out, and the plan's error gives the ID. It is also the output `id` of modules/cluster-state.")
}

// readKnown returns an attribute that decides the plan, and so cannot wait for the apply.
func readKnown[T attr.Value](ctx context.Context, config tfsdk.Config, name string, diags *diag.Diagnostics) T {
	var value T
	diags.Append(config.GetAttribute(ctx, path.Root(name), &value)...)
	raw, err := value.ToTerraformValue(ctx)
	if err == nil && !raw.IsFullyKnown() {
		err = diagnose.Usage("%s must be known at plan", name).Fix("Take it from a file, a variable, or a data source that is read at plan.")
	}
	if err != nil {
		addAttributeError(diags, path.Root(name), "Invalid kubemint settings", err)
	}
	return value
}

func readCRDs(list types.List, diags *diag.Diagnostics) apischema.CRDs {
	if slices.ContainsFunc(list.Elements(), attr.Value.IsUnknown) {
		return nil
	}
	var crds apischema.CRDs
	for i, element := range list.Elements() {
		text, _ := element.(types.String)
		var err error
		crds, err = crds.Add(text.ValueString())
		if err != nil {
			addAttributeError(diags, path.Root(crdsName).AtListIndex(i), "Invalid CRDs", fmt.Errorf("%s[%d]: %w", crdsName, i, err))
			return nil
		}
	}
	return crds
}

func readDocument(text string, diags *diag.Diagnostics) *apischema.Document {
	document, err := apischema.Embedded()
	if text != "" {
		document, err = apischema.Parse([]byte(text))
	}
	if err != nil {
		addAttributeError(diags, path.Root(openAPIName), "Invalid OpenAPI document", fmt.Errorf("%s: %w", openAPIName, err))
	}
	return document
}
