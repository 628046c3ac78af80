package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/cluster/access"
)

func newToken() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "token [flags]",
		Short: "Print the bare token, for a script",
		Long: `Prints the bearer token and nothing else. The token does not renew itself, so ask
with --min-ttl for as much life as the script needs.`,
		Example: `  token=$(kubemint token --context prod --min-ttl 10m)`,
		Args:    noArgs,
	}
	bindStack(cmd)
	flags := bindSpec(cmd, access.RecipeSchema)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		r, err := flagRequest(cmd, flags)
		if err == nil {
			r, err = onStack(cmd, r)
		}
		if err != nil {
			return err
		}
		a, err := openIdentity(cmd, r)
		if err != nil {
			return err
		}
		c, err := a.Credential(cmd.Context())
		if err != nil {
			return err
		}
		if c.Token == "" {
			return diagnose.Usage("this identity has a client certificate, and no token").
				Fix("Add --service-account to get that account's token, or use `kubemint proxy`.")
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), c.Token)
		return err
	}
	return cmd
}
