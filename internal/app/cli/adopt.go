package cli

import (
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubemint/kubemint/internal/app/adopt"
	"github.com/kubemint/kubemint/internal/app/wiring"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/environ"
)

func newAdopt() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "adopt [flags] [DIR]",
		Short: "Move a root module's providers to the kubemint provider",
		Long: `Prints the diff that moves the connection settings of the kubernetes, helm,
kubectl and flux providers into a kubemint provider block, and points them at its
endpoint. It contacts nothing. A block that it cannot convert safely stays as it
is: adopt says what to do there, and exits with 1.`,
		Example: "  kubemint adopt --write && terraform init && terraform apply",
	}
	write := cmd.Flags().Bool("write", false, "Make the change")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		dir, env, err := rootModule(cmd, args)
		if err != nil {
			return err
		}
		plan, err := adopt.Prepare(env)
		if err != nil {
			return err
		}
		if len(plan.Changes)+len(plan.Left)+len(plan.Notes)+plan.Wired == 0 {
			return diagnose.Failure("%s has no provider block for kubernetes, helm, kubectl or flux", dir).
				Fix("Name the root module's folder. If the providers take all from KUBE_* variables, first write blocks that name the cluster.")
		}
		if *write {
			err = plan.Write()
		}
		if err != nil {
			return err
		}
		printAdoption(cmd, dir, plan, *write)
		if len(plan.Left) > 0 {
			return childStatus(1)
		}
		return nil
	}
	return cmd
}

func printAdoption(cmd *cobra.Command, dir string, plan adopt.Plan, written bool) {
	out, next := cmd.OutOrStdout(), "Run this again with --write to make the change."
	if written {
		next = "Next, run `terraform init` and `terraform apply`. If init cannot find the provider, run `kubemint install`."
		for _, c := range plan.Changes {
			fmt.Fprintln(out, diagnose.Printable("Wrote "+filepath.Join(dir, c.Name)))
		}
	} else {
		printDiff(out, plan.Diff(dir))
	}
	printPlaces(cmd.ErrOrStderr(), dir, "note: ", plan.Notes)
	printPlaces(cmd.ErrOrStderr(), dir, "left alone: ", plan.Left)
	switch {
	case len(plan.Changes) > 0:
		fmt.Fprintln(cmd.ErrOrStderr(), next)
	case len(plan.Left)+len(plan.Notes) == 0:
		fmt.Fprintln(cmd.ErrOrStderr(), "Every provider uses an endpoint already.")
	}
}

// printDiff keeps tabs and line ends as they are, so that `patch` takes the output.
func printDiff(w io.Writer, diff string) {
	for line := range strings.Lines(diff) {
		text := strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
		parts := strings.Split(text, "\t")
		for i := range parts {
			parts[i] = diagnose.Printable(parts[i])
		}
		fmt.Fprint(w, strings.Join(parts, "\t"), line[len(text):])
	}
}

func newCheck() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check [flags] [DIR]",
		Short: "Find wiring that can lose state or fail later",
		Long: `Reads a root module and the modules that it calls, and contacts nothing. It exits
with 1 if it finds anything. Modules from a registry or from git are read only
once "terraform init" has installed them. To silence a finding, put the comment
"# kubemint:ignore" on its line, or on the line above.`,
		Example: "  kubemint check stacks/prod",
	}
	asJSON := cmd.Flags().Bool("json", false, "Print JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		dir, env, err := rootModule(cmd, args)
		if err != nil {
			return err
		}
		root, err := wiring.Load(env, true)
		if err != nil {
			return err
		}
		if len(root.Files) == 0 {
			return diagnose.Usage("%s has no .tf file", dir).Fix("Name the root module's folder.")
		}
		findings := root.Check()
		adopt.Advise(env, root, findings)
		if *asJSON {
			err = printJSON(cmd, under(dir, findings))
		} else {
			printPlaces(cmd.OutOrStdout(), dir, "", findings)
		}
		if err == nil && len(findings) > 0 {
			return childStatus(1)
		}
		return err
	}
	return cmd
}

// rootModule returns the folder as it was named, and the environment inside it.
func rootModule(cmd *cobra.Command, args []string) (dir string, env environ.Environment, err error) {
	if len(args) > 1 || len(args) == 1 && args[0] == "" {
		return "", env, diagnose.Usage("%s takes one folder, or none for the current one", cmd.Name()).Fix("%s", seeHelp(cmd))
	}
	dir = append(args, ".")[0]
	env, err = environment()
	env.Dir = env.Abs(dir)
	return dir, env, err
}

// under returns the findings with their files named from the working folder.
func under(dir string, findings []wiring.Finding) []wiring.Finding {
	named := []wiring.Finding{}
	for _, f := range findings {
		if !filepath.IsAbs(f.File) {
			f.File = filepath.Join(dir, f.File)
		}
		named = append(named, f)
	}
	return named
}

func printPlaces(w io.Writer, dir, label string, findings []wiring.Finding) {
	for _, f := range under(dir, findings) {
		fmt.Fprint(w, diagnose.Report{Cause: fmt.Sprintf("%s:%d: %s%s", f.File, f.Line, label, f.Problem), Remedy: f.Remedy}.Text(""))
	}
}
