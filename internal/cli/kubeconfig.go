package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/kubemint/kubemint/internal/access"
	"github.com/kubemint/kubemint/internal/fsutil"
	"github.com/kubemint/kubemint/internal/publish"
	"github.com/kubemint/kubemint/internal/terraform"
)

func newKubeconfig() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "kubeconfig [flags]",
		Short: "Write a kubeconfig that renews itself, and print its path",
		Long: `Writes a kubeconfig that holds a recipe and no secret. It goes where "external"
would put it if this folder has Terraform's data directory, and to kubemint's
cache folder if not.`,
		Example: `  file=$(kubemint kubeconfig --context prod --service-account ci/deployer) && export KUBECONFIG=$file`,
		Args:    noArgs,
	}
	flags := bindSpec(cmd, access.Schema)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		r, err := typedRequest(cmd, flags, false)
		if err != nil {
			return err
		}
		a, err := access.Open(cmd.Context(), r)
		if err != nil {
			return err
		}
		path, err := terraform.ShellPath(a)
		if err != nil {
			return err
		}
		if err := publish.Kubeconfig(cmd.Context(), a, path, publish.Options{Write: fsutil.Keep}); err != nil {
			return err
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), path)
		return err
	}
	return cmd
}
