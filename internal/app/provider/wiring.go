package provider

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"

	"github.com/kubemint/kubemint/internal/app/wiring"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/proc"
)

// checkWiring fails the run if the configuration is wired in a way that can lose state. The engines
// do not tell a provider what they have deferred, so it reads the root module's files.
func checkWiring(env environ.Environment, engineVersion string, diags *diag.Diagnostics) *wiring.Module {
	// Both engines give only a version number. OpenTofu installs providers under the name of its own registry.
	openTofu := strings.Contains(proc.ParentName(), "tofu") || strings.Contains(env.Executable, "registry.opentofu.org")
	// The engine has accepted these files, so a part that we cannot read is no reason to stop it.
	root, _ := wiring.Load(env, openTofu)
	for _, f := range root.Refusals(wiring.Engine{OpenTofu: openTofu, Version: engineVersion}) {
		summary := diagnose.Printable(fmt.Sprintf("Unsafe wiring at %s:%d", f.File, f.Line))
		addError(diags, summary, diagnose.Usage("%s", f.Problem).Fix("%s", f.Remedy))
	}
	return root
}

// hasManifests reports whether the configuration has anything that needs the cluster's OpenAPI document and CRDs.
func hasManifests(root *wiring.Module) bool {
	return slices.ContainsFunc(root.Objects(), func(o wiring.Object) bool {
		return o.Is("resource", "kubernetes_manifest") || o.Is("data", "kubernetes_resource") || o.Is("data", "kubernetes_resources")
	})
}

// mayListCRDs is false only if the configuration shows that no data source lists the CRDs.
func mayListCRDs(root *wiring.Module) bool {
	objects := root.Objects()
	return len(objects) == 0 || slices.ContainsFunc(objects, func(o wiring.Object) bool {
		kind := o.Constant("kind")
		return o.Is("data", "kubernetes_resources") && (kind == "" || kind == "CustomResourceDefinition")
	})
}
