package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubemint/kubemint/internal/app/doctor"
	"github.com/kubemint/kubemint/internal/auth/claims"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/cluster/access"
	"github.com/kubemint/kubemint/internal/serve/tunnel"
)

func newDoctor() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor [flags] [TARGET]",
		Short: "Find out why access to a cluster fails",
		Long: `Checks each step from the spec, or the current kubeconfig context, to a working
client, and gives the remedy for the first that fails. With a target, it checks
a tunnel's permissions too. It ends with the last failures that clients have
had. The output holds no secret.`,
		Example: `  kubemint doctor
  kubemint doctor --context prod -n db svc/postgres`,
	}
	asJSON := cmd.Flags().Bool("json", false, "Print JSON")
	bindStack(cmd)
	flags := bindSpec(cmd, append(slices.Clone(access.RecipeSchema), spec.Group{Keys: []spec.Key{tunnel.TargetKey}}))
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) > 1 {
			return diagnose.Usage("doctor takes one target at most").Fix("%s", seeHelp(cmd))
		}
		if len(args) == 1 && !strings.Contains(args[0], "/") {
			return diagnose.Usage("doctor's argument is a tunnel's target, such as svc/postgres").
				Fix("To check a context, run: %s", diagnose.Command("kubemint", "doctor", "--context="+args[0]))
		}
		if len(args) == 1 {
			_ = cmd.Flags().Set(tunnel.TargetKey.FlagName(), args[0]) // checked with the other flags
		}
		r, unread := typedRequest(cmd, flags, false)
		out := cmd.OutOrStdout()
		if *asJSON {
			out = io.Discard
		}
		fmt.Fprintln(out, versionLine(cmd))
		report := doctor.Run(cmd.Context(), r, unread, func(step doctor.Step) { printStep(out, step) })
		if err := cmd.Context().Err(); err != nil {
			return err
		}
		printFindings(out, report)
		if *asJSON {
			if err := printJSON(cmd, report); err != nil {
				return err
			}
		}
		if !report.OK {
			return childStatus(1)
		}
		return nil
	}
	return cmd
}

func printStep(w io.Writer, step doctor.Step) {
	colour := map[string]string{doctor.OK: green, doctor.Warning: yellow, doctor.Failed: red}[step.Status]
	first, _, _ := strings.Cut(step.Detail, "\n")
	fmt.Fprintf(w, "%s %-12s %s\n", painterFor(w)(colour, fmt.Sprintf("%-7s", step.Status)), step.Name, diagnose.Printable(first))
}

func printFindings(w io.Writer, report doctor.Report) {
	for _, status := range []string{doctor.Failed, doctor.Warning} {
		i := slices.IndexFunc(report.Steps, func(s doctor.Step) bool { return s.Status == status })
		if i >= 0 {
			step := report.Steps[i]
			fmt.Fprint(w, "\n", diagnose.Report{Cause: step.Detail, Remedy: step.Remedy}.Text(step.Name+": "))
			break
		}
	}
	if len(report.Failures) > 0 {
		fmt.Fprintln(w, "\nRecent failures, newest first:")
	}
	for _, f := range slices.Backward(report.Failures) {
		ago := claims.Span(time.Since(f.Time))
		heading := fmt.Sprintf("%s (%s ago), caller %s, source %s", f.Time.Format(time.RFC3339), ago, f.Caller, f.Source)
		if f.Count > 1 {
			heading += fmt.Sprintf(", %d times", f.Count)
		}
		fmt.Fprint(w, diagnose.Report{Cause: heading + "\n" + f.Cause, Remedy: f.Remedy}.Text(""))
	}
}
