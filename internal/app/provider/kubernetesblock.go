package provider

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/provider/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/cluster/access"
)

// The arguments of the kubernetes provider that are no keys of a spec. With them, its block moves over unchanged.
const (
	execName        = "exec"
	configPathsName = "config_paths"
)

func kubernetesAttributes() map[string]schema.Attribute {
	const ignored = "Ignored, since API servers no longer take a password. It is accepted so that AKS's settings move over unchanged."
	return map[string]schema.Attribute{
		configPathsName: schema.ListAttribute{Optional: true, ElementType: types.StringType,
			MarkdownDescription: "Paths of several kubeconfigs, in place of `config_path`. The first file to set a name wins."},
		"username": schema.StringAttribute{Optional: true, MarkdownDescription: ignored},
		"password": schema.StringAttribute{Optional: true, Sensitive: true, MarkdownDescription: ignored},
	}
}

func providerBlocks() map[string]schema.Block {
	return map[string]schema.Block{execName: schema.ListNestedBlock{
		MarkdownDescription: "An exec credential plugin, as in the kubernetes provider. A token or a client certificate comes before it.",
		NestedObject: schema.NestedBlockObject{Attributes: map[string]schema.Attribute{
			"command":     schema.StringAttribute{Required: true, MarkdownDescription: "The same as `plugin_command`."},
			"api_version": schema.StringAttribute{Optional: true, MarkdownDescription: "The same as `plugin_api_version`."},
			"args": schema.ListAttribute{Optional: true, Sensitive: true, ElementType: types.StringType,
				MarkdownDescription: "The same as `plugin_args`."},
			"env": schema.MapAttribute{Optional: true, Sensitive: true, ElementType: types.StringType,
				MarkdownDescription: "The same as `plugin_env`."},
		}},
	}}
}

// withKubernetesNames returns the provider block with the kubernetes provider's arguments under the names of their keys.
func withKubernetesNames(block tftypes.Value, diags *diag.Diagnostics) tftypes.Value {
	var values map[string]tftypes.Value
	if block.As(&values) != nil {
		return block // readKeys reports it
	}
	values = maps.Clone(values) // As shares the block's own map
	renameConfigPaths(values, diags)
	renameExec(values, diags)
	return tftypes.NewValue(block.Type(), values)
}

func unknownText() tftypes.Value { return tftypes.NewValue(tftypes.String, tftypes.UnknownValue) }

func renameConfigPaths(values map[string]tftypes.Value, diags *diag.Diagnostics) {
	var items []tftypes.Value
	if !values[configPathsName].IsFullyKnown() || values[configPathsName].As(&items) != nil {
		values[access.PathKey.Name] = unknownText()
		return
	}
	if len(items) == 0 {
		return
	}
	if values[access.PathKey.Name].IsKnown() && textOf(values[access.PathKey.Name]) != "" {
		addAttributeError(diags, path.Root(configPathsName), "Invalid kubemint settings",
			diagnose.Usage("config_path and config_paths each name a kubeconfig").Fix("Keep one of them."))
		return
	}
	var paths []string
	for _, item := range items {
		paths = append(paths, textOf(item))
	}
	values[access.PathKey.Name] = tftypes.NewValue(tftypes.String, strings.Join(paths, string(filepath.ListSeparator)))
}

func renameExec(values map[string]tftypes.Value, diags *diag.Diagnostics) {
	arguments := []string{"plugin_command", "plugin_args", "plugin_env", "plugin_api_version"}
	var blocks []tftypes.Value
	var exec map[string]tftypes.Value
	unknown := values[execName].As(&blocks) != nil // a dynamic block whose for_each is unknown
	if !unknown && len(blocks) == 0 {
		return
	}
	isSet := func(name string) bool { return values[name].IsKnown() && textOf(values[name]) != "" }
	if len(blocks) > 1 || !unknown && slices.ContainsFunc(arguments, isSet) {
		addAttributeError(diags, path.Root(execName), "Invalid kubemint settings",
			diagnose.Usage("more than one plugin is named").Fix("Keep one exec block, or the plugin_ arguments."))
		return
	}
	// client-go does not run a plugin beside a fixed credential, so the identity stays what it was.
	if slices.ContainsFunc([]string{"token", "token" + spec.FileSuffix, "token" + spec.EnvSuffix, "client_certificate"}, isSet) {
		return
	}
	if unknown || blocks[0].As(&exec) != nil {
		for _, name := range slices.DeleteFunc(arguments, isSet) {
			values[name] = unknownText()
		}
		return
	}
	mayBeSet := func(name string) bool { return textOf(values[name]) != "" }
	namesCluster := slices.ContainsFunc([]string{"host", "config_path", "kubeconfig", "kubeconfig_file", "kubeconfig_env"}, mayBeSet)
	for name, value := range exec {
		if !namesCluster {
			value = withEmptyForNull(value)
		}
		if !value.IsNull() {
			values["plugin_"+name] = value
		}
	}
}

// withEmptyForNull is for a cluster with count = 0, which may leave a null among the plugin's arguments.
func withEmptyForNull(value tftypes.Value) tftypes.Value {
	value, _ = tftypes.Transform(value, func(at *tftypes.AttributePath, element tftypes.Value) (tftypes.Value, error) {
		if element.IsNull() && len(at.Steps()) > 0 {
			return tftypes.NewValue(tftypes.String, ""), nil
		}
		return element, nil
	})
	return value
}
