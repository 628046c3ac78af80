package main

import (
	"github.com/spf13/cobra"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/access"
	"github.com/kubemint/kubemint/internal/diagnose"
	"github.com/kubemint/kubemint/internal/spec"
)

// anyone stands for the client where no exec protocol says otherwise.
var anyone = credential.Request{APIVersion: credential.V1beta1, Interactive: true}

// bindSpec gives a command that people type the keys of table as flags.
func bindSpec(cmd *cobra.Command, table spec.Table) spec.Flags {
	cmd.Flags().SortFlags = false
	return table.Without(access.AfterKey.Name, access.IncludeKey.Name, access.RequireContextKey.Name, access.RefuseKey.Name).Bind(cmd.Flags())
}

// typedRequest reads the flags and KUBEMINT_SPEC. Unless optional is set and
// they say nothing, it falls back to the kubeconfig as kubectl does.
func typedRequest(cmd *cobra.Command, flags spec.Flags, optional bool) (r access.Request, err error) {
	r = access.Request{Client: anyone, Messages: cmd.ErrOrStderr()}
	if r.Place, err = access.Here(); err != nil {
		return r, err
	}
	// A script's unset variable must not select the default cluster or a wider identity.
	if empty := flags.Empty(access.Selectors()); empty != "" {
		return r, diagnose.Usage("--%s is empty", empty).Fix("Give it a value, or leave it out.")
	}
	if r.Spec, err = flags.Spec(); err != nil {
		return r, err
	}
	if r.Spec, err = access.Amend(r.Spec, r.Place.Env); err != nil {
		return r, err
	}
	if optional && len(access.Table.Lasting().Only(r.Spec)) == 0 {
		r.Spec = nil
		return r, nil
	}
	r.Spec, err = access.WithDefaultKubeconfig(r.Spec, r.Place)
	return r, err
}
