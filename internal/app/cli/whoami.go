package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubemint/kubemint/internal/app/whoami"
	"github.com/kubemint/kubemint/internal/auth/claims"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/cluster/access"
)

func newWhoami() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "whoami [flags]",
		Short: "Ask the cluster who you are",
		Long: `Prints the user and groups that the cluster sees, where the credential comes
from, and how long it has left. With --all-contexts it asks every context's
cluster at once, never prompts, and exits 1 if any gave no answer.`,
		Example: `  kubemint whoami
  kubemint whoami --all-contexts --json`,
		Args: noArgs,
	}
	all := cmd.Flags().Bool("all-contexts", false, "Ask for every context of the kubeconfig")
	timeout := cmd.Flags().Duration("timeout", 20*time.Second, "With --all-contexts, how long each context may take")
	asJSON := cmd.Flags().Bool("json", false, "Print JSON")
	bindStack(cmd)
	flags := bindSpec(cmd, access.RecipeSchema)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		r, err := typedRequest(cmd, flags, false)
		switch {
		case err != nil:
			return err
		case *all:
			return whoamiEverywhere(cmd, r, *timeout, *asJSON)
		case cmd.Flags().Changed("timeout"):
			return diagnose.Usage("--timeout goes with --all-contexts").Fix("For one plugin's time, use --exec-timeout.")
		}
		answer, err := whoami.Ask(cmd.Context(), r)
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(cmd, answer)
		}
		rows := [][]string{
			{"User:", answer.User}, {"Groups:", strings.Join(answer.Groups, ", ")}, {"Context:", answer.Context},
			{"Server:", answer.Server}, {"Source:", answer.Source}, {"Time left:", timeLeft(answer)},
		}
		return printRows(cmd, slices.DeleteFunc(rows, func(row []string) bool { return row[1] == "" }))
	}
	return cmd
}

func timeLeft(answer whoami.Answer) string {
	if answer.ExpiresAt.IsZero() {
		return "unknown"
	}
	return claims.Span(max(time.Until(answer.ExpiresAt), 0))
}

func whoamiEverywhere(cmd *cobra.Command, r access.Request, timeout time.Duration, asJSON bool) error {
	if r.Spec.Has(access.ContextKey) {
		return diagnose.Usage("--context and --all-contexts exclude each other").Fix("Keep one of them.")
	}
	if timeout <= 0 {
		return diagnose.Usage("--timeout must be more than 0")
	}
	requests, _, err := access.EachContext(r)
	if err != nil {
		return err
	}
	answers := whoami.AskAll(cmd.Context(), requests, timeout)
	if cmd.Context().Err() != nil {
		return cmd.Context().Err()
	}
	if asJSON {
		err = printJSON(cmd, answers)
	} else {
		err = printAnswers(cmd, answers)
	}
	if err == nil && slices.ContainsFunc(answers, func(a whoami.Answer) bool { return a.Error != nil }) {
		return childStatus(1)
	}
	return err
}

// printAnswers gives the failures' causes on stderr, below the table.
func printAnswers(cmd *cobra.Command, answers []whoami.Answer) error {
	rows := [][]string{{"CONTEXT", "USER", "GROUPS", "LEFT", "SOURCE"}}
	var failures strings.Builder
	for _, a := range answers {
		if a.Error == nil {
			rows = append(rows, []string{a.Context, a.User, cmp.Or(strings.Join(a.Groups, ","), "-"), timeLeft(a), a.Source})
			continue
		}
		rows = append(rows, []string{a.Context, "(failed)", "-", "-", cmp.Or(a.Source, "-")})
		failures.WriteString(a.Error.Text("kubemint: " + diagnose.Printable(a.Context) + ": "))
	}
	err := printRows(cmd, rows)
	fmt.Fprint(cmd.ErrOrStderr(), failures.String())
	return err
}
