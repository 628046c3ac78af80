package cli

import (
	"bufio"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/kubemint/kubemint/internal/app/provider/clusterstate"
	"github.com/kubemint/kubemint/internal/app/stackstate"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/retry"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/cluster/access"
)

const stackFlag = "stack"

// bindStack adds --stack, which onStack reads.
func bindStack(cmd *cobra.Command) {
	cmd.Flags().String(stackFlag, "", "Use the cluster that the state of the root module in this `folder` records")
	_ = cmd.MarkFlagDirname(stackFlag) // the flag is there
}

// onStack returns r with the cluster that --stack names, if it is given. Unless r names a source, it gets the stack's identity too.
func onStack(cmd *cobra.Command, r access.Request) (access.Request, error) {
	if !cmd.Flags().Changed(stackFlag) {
		return r, nil
	}
	dir, _ := cmd.Flags().GetString(stackFlag)
	err := checkBesideStack(cmd, dir, r.Spec)
	if err != nil {
		return r, err
	}
	env := r.Env
	env.Dir = env.Abs(dir)
	st, env, err := stackstate.Find(cmd.Context(), env, r.Spec.Get(access.ContextKey))
	if err != nil {
		return r, err
	}
	// The stack's paths start at its root module, and those that were typed at the working folder.
	flags := access.WithAbsolutePaths(r.Spec, r.Env)
	delete(flags, access.ContextKey.Name)
	// These come after the check of the cluster, since a narrower identity may not be able to tell the clusters apart.
	unnarrowed := flags.With(nil)
	for _, name := range []string{"service_account", "certificate_subject", "ttl", "as", "as_groups", "as_uid"} {
		delete(unnarrowed, name)
	}
	settings, err := st.Complete(cmd.Context(), env, st.ForFlags(unnarrowed))
	if err != nil {
		return r, diagnose.Failure("%w", err).Fix("A plan of the stack on this machine stores what its state leaves out. %s", ownIdentity)
	}
	settings.Client, settings.Stderr, settings.Interactive, settings.Wording = r.Client, r.Stderr, r.Interactive, r.Wording
	err = verifyStack(cmd, st, settings)
	settings.Spec = settings.Spec.With(flags)
	return settings.Request, err
}

const ownIdentity = "Or name an identity of your own, as with --profile or --token-file."

func checkBesideStack(cmd *cobra.Command, dir string, given spec.Spec) error {
	if dir == "" {
		return diagnose.Usage("--stack is empty").Fix("Name the root module's folder, such as --stack .")
	}
	others := append(access.Named(given), given.Given(access.ContextClusterKey)...)
	for _, flag := range []string{"all-contexts", "plan"} {
		if cmd.Flags().Changed(flag) {
			others = append(others, "--"+flag)
		}
	}
	if len(others) > 0 {
		return diagnose.Usage("--stack names the cluster, and so excludes %s", strings.Join(others, " and ")).Fix("Keep one of them.")
	}
	return nil
}

func verifyStack(cmd *cobra.Command, st *clusterstate.State, settings clusterstate.Settings) error {
	// doctor never prompts, and finds by itself why a cluster does not answer.
	isDoctor := cmd.Name() == "doctor"
	r := settings.Request
	r.Interactive = r.Interactive && !isDoctor
	// A command without --wait answers at once, as it does without --stack.
	if cmd.Flags().Lookup(spec.WaitKey.FlagName()) == nil {
		r.Spec = r.Spec.With(spec.Spec{spec.WaitKey.Name: "0s"})
	}
	unapproved, err := settings.Unapproved(cmd.Context())
	if err != nil {
		return err
	}
	for _, program := range unapproved {
		if !r.Interactive || !confirm(cmd, program) {
			return clusterstate.ErrUnapproved(program).
				Fix("Plan the stack on this machine, or confirm it in `kubemint whoami --stack DIR` at a terminal. %s", ownIdentity)
		}
	}
	clusterstate.Approve(cmd.Context(), r.Env, unapproved)
	a, err := access.Open(cmd.Context(), r)
	if err != nil {
		return err
	}
	defer a.Close()
	err = st.Verify(cmd.Context(), a)
	// A credential that the cluster rejects is what inspect is for.
	if (isDoctor || cmd.Name() == "inspect") && errors.Is(err, clusterstate.ErrUnidentified) {
		return nil
	}
	return err
}

// confirm shows the whole of a program that only the state names, and asks the person at the terminal whether it may run.
func confirm(cmd *cobra.Command, program access.Program) bool {
	if !term.IsTerminal(int(os.Stdin.Fd())) {
		return false
	}
	var words []string
	for _, name := range slices.Sorted(maps.Keys(program.Env)) {
		words = append(words, name+"="+program.Env[name])
	}
	line := diagnose.Command(slices.Concat(words, []string{program.Command}, program.Args)...)
	fmt.Fprintf(cmd.ErrOrStderr(), "The stack's state says to %s this, and anyone who can write the state could have put it there:\n"+
		"  %s\nAllow it? [y/N] ", program.Verb(), line)
	answer, _ := retry.Within(cmd.Context(), func() (string, error) { return bufio.NewReader(os.Stdin).ReadString('\n') })
	return slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer)))
}
