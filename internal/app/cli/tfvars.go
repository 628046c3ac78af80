package cli

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/kubemint/kubemint/internal/app/breakglass"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/fsutil"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/cluster/access"
)

func newTfvars() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "tfvars [flags] NAME",
		Short: "Print the variables of a tofu-controller stack",
		Long: `Prints what the Terraform object NAME sets through values, vars, varsFrom and
tfVarsFiles, as terraform.tfvars.json. That includes secrets. It changes nothing
in the cluster, and fetches the source only for tfVarsFiles.`,
		Example: `  kubemint tfvars network -n infra -o terraform.tfvars.json`,
	}
	var o breakglass.Options
	output := cmd.Flags().StringP("output", "o", "", "Write this `file`, mode 0600, in place of stdout")
	bindSourceDir(cmd, &o)
	flags := bindSpec(cmd, access.Schema.For(spec.StackCommand))
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := stackRequest(cmd, flags, args, &o); err != nil {
			return err
		}
		// The file is replaced whole, which must not happen to a link or a device.
		if info, err := os.Lstat(*output); err == nil && !info.Mode().IsRegular() {
			return diagnose.Usage("%s is not a regular file", *output).Fix("Name a file, or leave -o out for stdout.")
		}
		data, err := breakglass.Tfvars(cmd.Context(), o)
		if err != nil {
			return err
		}
		if *output == "" || *output == "-" {
			_, err = cmd.OutOrStdout().Write(data)
			return err
		}
		if err := fsutil.Write(*output, data); err != nil {
			return diagnose.Failure("cannot write %s: %w", *output, err).Fix("Check that its folder exists, and that you can write there.")
		}
		return nil
	}
	return cmd
}
