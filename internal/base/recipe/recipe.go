// Package recipe is the `kubemint credential` command line that kubemint hands out
// in place of a token. Kubeconfigs and saved plans hold recipes, so every later
// release must read this format.
package recipe

import (
	"encoding/base64"
	"io"
	"strconv"

	"github.com/spf13/pflag"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/spec"
)

const (
	subcommand        = "credential"
	format            = "1"
	formatFlag        = "recipe"
	impersonationFlag = "client-impersonates"
	relayFlag         = "relay-port"
)

// A Pin records what a kubeconfig, or a lookup, said when it was first read, so that a later change is noticed.
type Pin struct {
	Context, Server string
	// CA is set if a source looked the cluster up, so that it need not again.
	CA []byte `json:",omitempty"`
}

// A Recipe leads back to one identity on one cluster, and holds no secret.
type Recipe struct {
	// Spec has the pinned context among its keys.
	Spec spec.Spec
	// Server and CA are the rest of the pin.
	Server string
	CA     []byte
	// Secrets names the spec's inline secrets in the store.
	Secrets string
	// SpecHasSecrets says that KUBEMINT_SPEC, if it is the same spec, has them too. The modules set it.
	SpecHasSecrets bool
	// Impersonation names whom the kubeconfig around the recipe has its client act as.
	Impersonation string
	// RelayPort is where the client expects a relay to the server, or 0.
	RelayPort int
	// OuterEnv says that it runs below `kubemint run`, and needs the variables which that hid.
	OuterEnv bool
	// Dir is where relative paths start.
	Dir string
	// Generated is false for a command line that a person wrote.
	Generated bool
	// Plugin is the command after --, if there is one.
	Plugin []string
}

// RelayURL is the proxy_url of a client whose recipe has this RelayPort.
func RelayURL(port int) string { return "http://127.0.0.1:" + strconv.Itoa(port) }

// Args returns r as kubemint's arguments. The schema holds the keys of r.Spec.
func (r Recipe) Args(schema spec.Schema) []string {
	args := append([]string{subcommand, "--" + formatFlag + "=" + format}, schema.Args(r.Spec)...)
	if r.Server != "" {
		args = append(args, "--expect-server="+r.Server)
	}
	if len(r.CA) > 0 {
		args = append(args, "--found-ca="+base64.StdEncoding.EncodeToString(r.CA))
	}
	if r.Secrets != "" {
		args = append(args, "--secrets="+r.Secrets)
	}
	if r.Impersonation != "" {
		args = append(args, "--"+impersonationFlag+"="+r.Impersonation)
	}
	if r.RelayPort != 0 {
		args = append(args, "--"+relayFlag+"="+strconv.Itoa(r.RelayPort))
	}
	if r.OuterEnv {
		args = append(args, "--outer-env")
	}
	return append(args, "--root="+r.Dir)
}

// Flags is the command line of `kubemint credential`.
type Flags struct {
	set    *pflag.FlagSet
	keys   spec.Flags
	format string
	recipe Recipe
}

// Bind adds the flags to set.
func Bind(set *pflag.FlagSet, schema spec.Schema) *Flags {
	f := &Flags{set: set, keys: schema.Bind(set)}
	set.StringVar(&f.recipe.Dir, "root", "", "Folder that relative paths start at (default: the current one)")
	set.StringVar(&f.recipe.Server, "expect-server", "", "Fail if the kubeconfig no longer names this server")
	set.BytesBase64Var(&f.recipe.CA, "found-ca", nil, "CA of that server, if a source looked both up")
	set.StringVar(&f.format, formatFlag, "", "Format of a recipe that kubemint wrote")
	set.StringVar(&f.recipe.Secrets, "secrets", "", "Name of that recipe's stored secrets")
	set.BoolVar(&f.recipe.SpecHasSecrets, "spec-has-secrets", false, "Take those secrets from KUBEMINT_SPEC, if it is the same spec")
	set.StringVar(&f.recipe.Impersonation, impersonationFlag, "", "Name of the impersonation that that recipe's kubeconfig carries")
	set.BoolVar(&f.recipe.OuterEnv, "outer-env", false, "Use the variables that \"run\" hid from its command")
	set.IntVar(&f.recipe.RelayPort, relayFlag, 0, "Port on which that recipe's client expects a relay to the server")
	return f
}

// Recipe returns what the parsed flags say.
func (f *Flags) Recipe() (r Recipe, err error) {
	if f.format != "" && f.format != format {
		return r, diagnose.Usage("this recipe was written by a newer kubemint").Fix("Upgrade kubemint on this machine.")
	}
	r = f.recipe
	r.Generated, r.Plugin = f.format != "", f.set.Args()
	if len(r.Plugin) > 0 && f.set.ArgsLenAtDash() != 0 {
		return r, diagnose.Usage("credential takes no arguments of its own").Fix("Put -- before the plugin to wrap.")
	}
	r.Spec, err = f.keys.Spec()
	return r, err
}

// Parse undoes Args.
func Parse(args []string, schema spec.Schema) (Recipe, error) {
	set := pflag.NewFlagSet(subcommand, pflag.ContinueOnError)
	set.SetOutput(io.Discard)
	flags := Bind(set, schema)
	set.BoolP("verbose", "v", false, "")
	if len(args) == 0 || set.Parse(args[1:]) != nil {
		return Recipe{}, diagnose.Usage("a kubemint recipe has a flag that this version does not know").
			Fix("Upgrade kubemint, or write the recipe again.")
	}
	return flags.Recipe()
}
