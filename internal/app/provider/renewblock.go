package provider

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/provider/schema"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/kubemint/kubemint/internal/app/provider/clusterstate"
	"github.com/kubemint/kubemint/internal/app/provider/session"
	"github.com/kubemint/kubemint/internal/app/terraform"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/fsutil"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/cluster/access"
)

const renewName = "renew"

// renewAttribute is dynamic, because the engines drop a mistyped key of a typed object without a word.
func renewAttribute() schema.Attribute {
	return schema.DynamicAttribute{Optional: true, Sensitive: true,
		MarkdownDescription: "An object with the keys of a source, such as `{ cluster_name = \"prod\" }` or `{ credential_source = \"gke\" }`. " +
			"That source takes the place of `token` once both are seen to be the same account. It is ignored while `token` is null or empty."}
}

// readRenew returns nil if renew is null, or not known at all.
func readRenew(block tftypes.Value, diags *diag.Diagnostics) *session.RenewSettings {
	var values, entries map[string]tftypes.Value
	if block.As(&values) != nil || values[renewName].IsNull() || !values[renewName].IsKnown() {
		return nil
	}
	fail := func(err error) *session.RenewSettings {
		addAttributeError(diags, path.Root(renewName), "Invalid kubemint settings", err)
		return nil
	}
	if values[renewName].As(&entries) != nil {
		return fail(diagnose.Usage("renew must be an object with the keys of a source"))
	}
	keys := map[string]spec.Key{}
	for _, key := range access.SourceSchema().Keys() {
		keys[terraform.VariableName(key.Name)] = key
	}
	settings := &session.RenewSettings{Partial: clusterstate.Partial{Known: spec.Spec{}, Gaps: spec.Spec{}}}
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		key, ok := keys[name]
		if !ok {
			nearest, _ := spec.Nearest(name, slices.Sorted(maps.Keys(keys)))
			return fail(diagnose.Usage("renew has %.40q, which is no source's key", name).Fix("Did you mean %q?", cmp.Or(nearest, "cluster_name")))
		}
		if !entries[name].IsFullyKnown() {
			settings.Gaps[key.Name] = textOf(entries[name])
			continue
		}
		text, err := key.Parse(textOf(entries[name]))
		if err != nil {
			settings.Invalid = diagnose.Usage("renew.%s %w", name, err)
		} else if text != "" {
			settings.Known[key.Name] = text
		}
	}
	return settings
}

// checkKubeconfigUser refuses settings on which kubemint and the kubernetes provider would disagree. There, a kubeconfig's own
// certificate or token comes before the block's exec or token. Here, the block's credential replaces the kubeconfig's user.
// Only exec and renew show that the block has moved over from that provider.
func checkKubeconfigUser(ctx context.Context, block tftypes.Value, settings session.Settings, diags *diag.Diagnostics) {
	var values map[string]tftypes.Value
	var execs []tftypes.Value
	_ = block.As(&values)
	_ = values[execName].As(&execs)
	s := settings.Spec
	moved := len(execs) > 0 && s["command"] != "" || settings.Renew != nil && s["token"] != ""
	if !moved || settings.Unknown || !s.Has(access.KubeconfigKey, access.PathKey) || fsutil.IsStream(settings.Env.Abs(s.Get(access.PathKey))) {
		return
	}
	a, err := access.Open(ctx, access.Request{Spec: access.WithoutSource(s), Env: settings.Env})
	if err != nil {
		return // the file has no user of its own, or opening the whole settings says what is wrong
	}
	defer a.Close()
	if a.HasFixedCredential() {
		addError(diags, "The kubeconfig and the block both name a user",
			diagnose.Usage("the kubernetes provider can prefer the kubeconfig's certificate or token, and kubemint would not").
				Fix("To act as the kubeconfig's user, remove exec and token. To replace that user, use plugin_command, or token without renew."))
	}
}
