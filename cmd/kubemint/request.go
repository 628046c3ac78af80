package main

import (
	"cmp"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/access"
	"github.com/kubemint/kubemint/internal/diagnose"
	"github.com/kubemint/kubemint/internal/spec"
)

// anyone stands for the client where no exec protocol says otherwise.
var anyone = credential.Request{APIVersion: credential.V1beta1, Interactive: true}

// bindSpec gives a command that people type the keys of table as flags.
func bindSpec(cmd *cobra.Command, table spec.Schema) spec.Flags {
	cmd.Flags().SortFlags = false
	return table.Without(access.AfterKey.Name, access.IncludeKey.Name, access.RequireContextKey.Name, access.RefuseKey.Name).Bind(cmd.Flags())
}

// attended reports whether a person sees what we say. Terraform's providers hide it.
func attended() bool { return term.IsTerminal(int(os.Stderr.Fd())) }

// flagRequest reads the flags and KUBEMINT_SPEC.
func flagRequest(cmd *cobra.Command, flags spec.Flags) (r access.Request, err error) {
	r = access.Request{Client: anyone, Stderr: cmd.ErrOrStderr(), Interactive: attended()}
	if r.Env, err = access.Here(); err != nil {
		return r, err
	}
	// A script's unset variable must not select the default cluster or a wider identity.
	if empty := flags.Empty(access.Selectors()); empty != "" {
		return r, diagnose.Usage("--%s is empty", empty).Fix("Give it a value, or leave it out.")
	}
	if r.Spec, err = flags.Spec(); err != nil {
		return r, err
	}
	r.Spec, err = access.Amend(r.Spec, r.Env.Vars)
	return r, err
}

// typedRequest is flagRequest for a command that needs a cluster. Unless optional
// is set and the spec is empty, it falls back to the kubeconfig as kubectl does.
func typedRequest(cmd *cobra.Command, flags spec.Flags, optional bool) (r access.Request, err error) {
	if r, err = flagRequest(cmd, flags); err != nil {
		return r, err
	}
	if optional && len(access.Schema.Persistent().Only(r.Spec)) == 0 {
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
		if a, alone = access.OpenIdentity(cmd.Context(), r); alone == nil {
			return a, nil
		}
	}
	var err error
	if r.Spec, err = access.WithDefaultKubeconfig(r.Spec, r.Env); err == nil {
		if a, err = access.OpenIdentity(cmd.Context(), r); err == nil {
			return a, nil
		}
	}
	return nil, cmp.Or(alone, err)
}
