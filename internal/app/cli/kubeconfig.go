package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/kubemint/kubemint/internal/app/terraform"
	"github.com/kubemint/kubemint/internal/base/fsutil"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/cluster/access"
	"github.com/kubemint/kubemint/internal/serve/publish"
)

func newKubeconfig() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "kubeconfig [flags]",
		Short: "Write a kubeconfig that renews itself, and print its path",
		Long: `Writes a kubeconfig that holds no secret, and runs kubemint as its exec plugin.
It goes into Terraform's data directory if this folder has one. Otherwise, or
with --all-contexts, it goes into kubemint's cache folder.`,
		Example: `  file=$(kubemint kubeconfig --context prod --service-account ci/deployer) &&
    export KUBECONFIG=$file`,
		Args: noArgs,
	}
	all := cmd.Flags().Bool("all-contexts", false, allContextsHelp)
	bindStack(cmd)
	flags := bindSpec(cmd, access.Schema.For(spec.WritingCommand))
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		r, err := typedRequest(cmd, flags, false)
		if err != nil {
			return err
		}
		write := writeOneContext
		if *all {
			write = writeAllContexts
		}
		path, err := write(cmd.Context(), r)
		if err != nil {
			return err
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), path)
		return err
	}
	return cmd
}

func writeOneContext(ctx context.Context, r access.Request) (path string, err error) {
	a, err := access.Open(ctx, r)
	if err != nil {
		return "", err
	}
	defer a.Close()
	o := publish.Options{Write: fsutil.Keep}
	if err := publish.Prepare(ctx, a, o); err != nil {
		return "", err
	}
	path, err = terraform.ShellPath(ctx, a)
	if err != nil {
		return "", err
	}
	return path, publish.Write(ctx, a, path, o)
}

func writeAllContexts(ctx context.Context, r access.Request) (path string, err error) {
	path, err = publish.AllContextsPath(r)
	if err != nil {
		return "", err
	}
	_, err = publish.AllContexts(ctx, r, path, publish.Options{Write: fsutil.Keep})
	return path, err
}
