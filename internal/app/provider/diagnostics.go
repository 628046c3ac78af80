package provider

import (
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"

	"github.com/kubemint/kubemint/internal/app/provider/session"
	"github.com/kubemint/kubemint/internal/app/terraform"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/spec"
)

// detail is err's cause, and its remedy as a paragraph of its own.
func detail(err error) string {
	report := diagnose.Wording{Key: terraform.VariableName}.Explain(err)
	lines := strings.Split(strings.TrimSpace(report.Cause+"\n\n"+report.Remedy), "\n")
	for i, line := range lines {
		lines[i] = diagnose.Printable(line)
	}
	return strings.Join(lines, "\n")
}

func addError(diags *diag.Diagnostics, summary string, err error) {
	diags.AddError(summary, detail(err))
}

func addAttributeError(diags *diag.Diagnostics, attribute path.Path, summary string, err error) {
	diags.AddAttributeError(attribute, summary, detail(err))
}

// addKeyError points at the first key that err names and the block sets, if there is one.
func addKeyError(diags *diag.Diagnostics, summary string, err error, keys spec.Schema, given spec.Spec) {
	names := diagnose.KeysOf(err)
	given = keys.Only(given)
	i := slices.IndexFunc(names, func(name string) bool { return given[name] != "" })
	if i < 0 {
		addError(diags, summary, err)
		return
	}
	addAttributeError(diags, path.Root(terraform.VariableName(names[i])), summary, err)
}

func addWarnings(diags *diag.Diagnostics, warnings []session.Warning) {
	for _, warning := range warnings {
		diags.AddWarning(warning.Summary, detail(warning.Err))
	}
}
