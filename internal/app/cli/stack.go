package cli

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubemint/kubemint/internal/app/provider/memory"
	"github.com/kubemint/kubemint/internal/app/stackstate"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/cluster/access"
)

const stackFlag = "stack"

// bindStack adds --stack, which typedRequest reads.
func bindStack(cmd *cobra.Command) {
	cmd.Flags().String(stackFlag, "", "Use the cluster that the state of the root module in this `folder` remembers")
	_ = cmd.MarkFlagDirname(stackFlag) // the flag is there
}

// onStack returns r with the cluster and the identity that --stack names.
func onStack(cmd *cobra.Command, r access.Request) (access.Request, error) {
	dir, _ := cmd.Flags().GetString(stackFlag)
	err := checkBesideStack(cmd, dir, r.Spec)
	if err != nil {
		return r, err
	}
	env := r.Env
	env.Dir = env.Abs(dir)
	m, env, err := stackstate.Find(cmd.Context(), env, r.Spec.Get(access.ContextKey))
	if err != nil {
		return r, err
	}
	remembered, err := m.Request(cmd.Context(), env)
	if err != nil {
		return r, diagnose.Failure("%w", err).Fix("A plan of the stack on this machine stores the secrets that its state leaves out.")
	}
	remembered.Client, remembered.Stderr, remembered.Interactive, remembered.Wording = r.Client, r.Stderr, r.Interactive, r.Wording
	// Before the flags are added, since a narrower identity may not be able to tell the clusters apart.
	err = verifyStack(cmd, m, remembered, cmp.Or(r.Spec.Get(spec.WaitKey), "0"))
	delete(r.Spec, access.ContextKey.Name)
	remembered.Spec = remembered.Spec.With(r.Spec)
	return remembered, err
}

func checkBesideStack(cmd *cobra.Command, dir string, given spec.Spec) error {
	if dir == "" {
		return diagnose.Usage("--stack is empty").Fix("Name the root module's folder, such as --stack .")
	}
	others := slices.DeleteFunc(given.Given(access.Selectors()...), func(name string) bool {
		return name == access.ContextKey.Name || slices.Contains(actingKeys(), name)
	})
	for _, flag := range []string{"all-contexts", "plan"} {
		if cmd.Flags().Changed(flag) {
			others = append(others, "--"+flag)
		}
	}
	if len(others) > 0 {
		return diagnose.Usage("--stack names the cluster and the identity, and so excludes %s", strings.Join(others, " and ")).
			Fix("Keep one of them.")
	}
	return nil
}

// actingKeys are those that make another identity out of the stack's own.
func actingKeys() []string {
	return []string{"service_account", "certificate_subject", "as", "as_groups", "as_uid"}
}

func verifyStack(cmd *cobra.Command, m *memory.Memory, r access.Request, wait string) error {
	// doctor never prompts, and finds by itself why a cluster does not answer.
	isDoctor := cmd.Name() == "doctor"
	r.Interactive = r.Interactive && !isDoctor
	r.Spec = r.Spec.With(spec.Spec{spec.WaitKey.Name: wait})
	a, err := access.Open(cmd.Context(), r)
	if err != nil {
		return err
	}
	defer a.Close()
	err = m.Verify(cmd.Context(), a)
	if isDoctor && errors.Is(err, memory.ErrUnidentified) {
		return nil
	}
	return err
}
