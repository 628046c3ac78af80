package terraform

import (
	"cmp"

	"github.com/kubemint/kubemint/internal/base/spec"
)

// VariableName is a key's name as a module's variable or the provider's
// argument. Terraform reserves `source`, and a module's `command` is where kubemint itself is.
func VariableName(key string) string {
	return cmp.Or(map[string]string{
		"source":      "credential_source",
		"command":     "plugin_command",
		"args":        "plugin_args",
		"env":         "plugin_env",
		"api_version": "plugin_api_version",
	}[key], key)
}

// Description is a key's help as a sentence.
func Description(key spec.Key) string { return key.Describe() + "." }
