package cli

import (
	"cmp"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/cluster/access"
)

// anyone stands for the client where no exec protocol says otherwise.
var anyone = credential.Request{APIVersion: credential.V1beta1, Interactive: true}

// bindSpec gives a command that people type the keys of schema as flags.
func bindSpec(cmd *cobra.Command, schema spec.Schema) spec.Flags {
	cmd.Flags().SortFlags = false
	return schema.Bind(cmd.Flags())
}

// wording calls a key by its flag, for a command that a person types. The others speak to Terraform and
// kubectl, and a key that may have come from KUBEMINT_SPEC keeps the name that it has there.
func wording(cmd *cobra.Command) diagnose.Wording {
	if path := cmd.CommandPath(); strings.Contains(path, " external") || strings.Contains(path, " credential") {
		return diagnose.Wording{}
	}
	env, _ := environment()
	if env.Vars.Get(environ.SpecVar) != "" {
		return diagnose.Wording{AtTerminal: true}
	}
	return diagnose.Wording{AtTerminal: true, Key: func(key string) string { return spec.FlagFor(cmd.Flags(), key) }}
}

// interactive reports whether a person sees what we say. Terraform's providers hide it.
func interactive() bool { return term.IsTerminal(int(os.Stderr.Fd())) }

// flagRequest reads the flags and KUBEMINT_SPEC.
func flagRequest(cmd *cobra.Command, flags spec.Flags) (access.Request, error) {
	env, err := environment()
	if err != nil {
		return access.Request{}, err
	}
	return requestIn(env, cmd, flags)
}

func requestIn(env environ.Environment, cmd *cobra.Command, flags spec.Flags) (r access.Request, err error) {
	r = access.Request{Env: env, Client: anyone, Stderr: cmd.ErrOrStderr(), Interactive: interactive(), Wording: wording(cmd)}
	r.Spec, err = flagSpec(flags, access.Selectors())
	if err != nil {
		return r, err
	}
	r.Spec, err = access.Amend(r.Spec, r.Env.Vars)
	if err != nil {
		return r, err
	}
	r.Spec, err = access.ReadPipes(cmd.Context(), r.Spec, r.Env)
	return r, err
}

// flagSpec refuses an empty flag for any of selectors: a script's unset variable must not select the default cluster or a wider identity.
func flagSpec(flags spec.Flags, selectors []spec.Key) (spec.Spec, error) {
	empty := flags.Empty(selectors)
	if empty != "" {
		return nil, diagnose.Usage("--%s is empty", empty).Fix("Give it a value, or leave it out.")
	}
	return flags.Spec()
}

// typedRequest is flagRequest for a command that needs a cluster. Unless optional
// is set and the spec is empty, it falls back to the kubeconfig as kubectl does.
func typedRequest(cmd *cobra.Command, flags spec.Flags, optional bool) (r access.Request, err error) {
	r, err = flagRequest(cmd, flags)
	if err != nil {
		return r, err
	}
	if cmd.Flags().Changed(stackFlag) {
		return onStack(cmd, r)
	}
	if optional && len(access.RecipeSchema.Only(r.Spec)) == 0 {
		r.Spec = nil
		return r, nil
	}
	r.Spec, err = access.WithDefaultKubeconfig(r.Spec, r.Env)
	return r, err
}

// openIdentity needs no cluster. It turns to the default kubeconfig only for
// what the spec lacks, such as a user or an AKS tenant.
func openIdentity(cmd *cobra.Command, r access.Request) (a *access.Access, alone error) {
	if access.StandsAlone(r.Spec) {
		a, alone = access.OpenIdentity(cmd.Context(), r)
		if alone == nil {
			return a, nil
		}
	}
	var err error
	r.Spec, err = access.WithDefaultKubeconfig(r.Spec, r.Env)
	if err == nil {
		a, err = access.OpenIdentity(cmd.Context(), r)
	}
	if err != nil {
		return nil, cmp.Or(alone, err)
	}
	return a, nil
}
