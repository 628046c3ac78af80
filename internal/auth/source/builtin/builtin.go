// Package builtin replaces a cloud's exec plugin that is not installed. It turns the
// plugin's command line into the keys of the source that mints the same credential.
//
// A command is translated whole or not at all: an argument or a variable that was passed over might choose the account.
package builtin

import (
	"io"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/kubemint/kubemint/internal/auth/source"
	"github.com/kubemint/kubemint/internal/auth/source/aks"
	"github.com/kubemint/kubemint/internal/auth/source/eks"
	"github.com/kubemint/kubemint/internal/auth/source/gke"
	"github.com/kubemint/kubemint/internal/auth/source/plugin"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/spec"
)

// A program is a cloud's plugin, as far as kubemint understands it.
type program struct {
	kind       source.Kind
	subcommand []string
	// flags gives each flag's key. A flag is written "name" or "name,shorthand", and one that changes nothing has the key "".
	flags map[string]string
	// switches are the flags that take no value.
	switches []string
	// variables are those that an exec block may set.
	variables []string
	// complete adds to keys what the program would take from its environment, and returns the variables
	// that the source may see. It returns false if the source could end up as another account.
	complete func(keys spec.Spec, outer, own environ.Environment) (environ.Vars, bool)
}

func programNamed(name string) (program, bool) {
	switch strings.TrimSuffix(name, ".exe") {
	case "aws":
		return program{kind: eks.Kind, subcommand: []string{"eks", "get-token"}, variables: awsVariables(), complete: completeAWSCLI,
			flags: map[string]string{"cluster-name": "cluster_name", "cluster-id": "cluster_id", "region": "region", "profile": "profile",
				"role-arn": "role_arn", "role": "role_arn", "output": ""},
			switches: []string{"no-cli-pager"}}, true
	case "aws-iam-authenticator":
		return program{kind: eks.Kind, subcommand: []string{"token"}, variables: awsVariables(), complete: completeAuthenticator,
			flags: map[string]string{"cluster-id,i": "cluster_name", "region": "region", "role,r": "role_arn", "external-id,e": "external_id",
				"session-name,s": "session_name"},
			switches: []string{"cache"}}, true
	case "gke-gcloud-auth-plugin":
		return program{kind: gke.Kind, complete: completeGoogle,
			variables: []string{"GOOGLE_APPLICATION_CREDENTIALS", "CLOUDSDK_CONFIG", "USE_GKE_GCLOUD_AUTH_PLUGIN", gcloudFile, gcloudImpersonate},
			flags:     map[string]string{"impersonate_service_account": "impersonate"},
			switches:  []string{useDefaultCredentials}}, true
	case "kubelogin":
		return program{kind: aks.Kind, subcommand: []string{"get-token"}, variables: azureVariables(), complete: completeAzure,
			flags: map[string]string{"login,l": "login", "tenant-id,t": "tenant_id", "environment,e": "azure_environment",
				"server-id": "server_id", "client-id": "client_id", "client-secret": "client_secret",
				"client-certificate": "azure_certificate_file", "client-certificate-password": "azure_certificate_password"},
			switches: []string{useTerraformVariables}}, true
	}
	return program{}, false
}

// parse returns the keys that c's arguments stand for, and under its own name each switch that is on.
func parse(c plugin.Command) (p program, keys spec.Spec, ok bool) {
	p, ok = programNamed(c.Name)
	flags := pflag.NewFlagSet(c.Name, pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	keys = spec.Spec{}
	for flag, key := range p.flags {
		name, shorthand, _ := strings.Cut(flag, ",")
		flags.FuncP(name, shorthand, "", func(value string) error {
			keys[key] = value
			return nil
		})
	}
	for _, name := range p.switches {
		flags.Bool(name, false, "")
	}
	if !ok || flags.Parse(c.Args) != nil || !slices.Equal(flags.Args(), p.subcommand) {
		return p, nil, false
	}
	for _, name := range p.switches {
		if on, _ := flags.GetBool(name); on {
			keys[name] = "true"
		}
	}
	for name := range maps.Keys(c.Env) {
		ok = ok && slices.Contains(p.variables, name)
	}
	return p, keys, ok
}

// Replaces reports whether a source can take the place of the program with this name, given the right arguments.
func Replaces(name string) bool {
	_, ok := programNamed(name)
	return ok
}

// Open opens the plugin, or the source that does its job if it is not installed.
func Open(c plugin.Command, in source.Input) (source.Identity, error) {
	own := c.Environment(in.Env)
	if _, err := own.LookPath(c.Name); err == nil {
		return plugin.Open(c, in)
	}
	p, keys, ok := parse(c)
	var vars environ.Vars
	if ok {
		vars, ok = p.complete(keys, in.Env, own)
	}
	schema := spec.Schema{{Keys: p.kind.Keys}}
	keys, err := schema.Parse(schema.Only(keys))
	// Azure puts devicecode in every kubeconfig, so there it shows no choice, and the error names the other logins.
	unchosen := in.User != nil && keys["login"] == "devicecode"
	if !ok || err != nil || unchosen {
		return plugin.Open(c, in) // which says that the program is missing
	}
	slog.Debug("the plugin is not installed, so a built-in source mints", "plugin", c.Name, "source", p.kind.Name)
	in.Spec, in.Env.Vars, in.User = in.Spec.With(keys), vars, nil
	return p.kind.Open(in)
}

// Exec is the exec source with this fallback.
func Exec() source.Kind {
	kind := plugin.Kind
	kind.Open = func(in source.Input) (source.Identity, error) { return Open(plugin.FromSpec(in.Spec), in) }
	return kind
}
