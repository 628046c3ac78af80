package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/kubemint/kubemint/internal/app/provider/mirror"
	"github.com/kubemint/kubemint/internal/base/diagnose"
)

func newInstall(args []string) *cobra.Command {
	var dir string
	cmd := &cobra.Command{
		Use:           "terraform-provider-kubemint install",
		Short:         "Copy this provider to where Terraform and OpenTofu look for it",
		SilenceErrors: true,
		SilenceUsage:  true,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				return diagnose.Usage("install takes no arguments").Fix("Name a folder with --dir.")
			}
			paths, err := install(dir)
			for _, path := range paths {
				fmt.Fprintln(cmd.OutOrStdout(), path)
			}
			return err
		},
	}
	cmd.Flags().StringVar(&dir, "dir", "", "Mirror to install into, such as a root module's terraform.d/plugins (default: your own)")
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
		return diagnose.Usage("%w", err).Fix("The only flag is --dir.")
	})
	cmd.SetArgs(args)
	return cmd
}

func install(dir string) ([]string, error) {
	self, err := os.Executable()
	if err == nil && dir == "" {
		dir, err = mirror.DefaultDir()
	}
	if err != nil {
		return nil, err
	}
	return mirror.Install(self, version, dir)
}
