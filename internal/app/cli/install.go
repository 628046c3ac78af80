package cli

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubemint/kubemint/internal/app/provider/mirror"
	"github.com/kubemint/kubemint/internal/base/diagnose"
)

func newInstall() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "install [flags]",
		Short: "Install the provider where Terraform and OpenTofu look for it",
		Long: `Copies terraform-provider-kubemint from this program's folder into your own
plugin folder, so that "terraform init" finds it without a registry.`,
		Example: `  kubemint install
  kubemint install --dir terraform.d/plugins`,
		Args: noArgs,
	}
	dir := cmd.Flags().String("dir", "", "Filesystem mirror to install into (default: ~/.terraform.d/plugins)")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		env, err := environment()
		if err != nil {
			return err
		}
		// Only the provider knows its own version, so it installs itself.
		if !strings.HasPrefix(filepath.Base(env.Executable), mirror.Program) {
			return runProvider(cmd, env.Executable, "install", "--dir="+*dir)
		}
		folder, err := mirror.Dir(*dir)
		if err != nil {
			return err
		}
		paths, err := mirror.Install(env.Executable, versionOf(cmd), folder)
		if err != nil {
			return err
		}
		for _, warning := range mirror.Ignored(env, folder) {
			fmt.Fprint(cmd.ErrOrStderr(), diagnose.Explain(warning))
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), strings.Join(paths, "\n"))
		return err
	}
	return cmd
}

// runProvider runs the provider that was shipped beside self.
func runProvider(cmd *cobra.Command, self string, args ...string) error {
	// A package manager's bin folder holds only a link.
	self, err := filepath.EvalSymlinks(self)
	if err != nil {
		return err
	}
	provider := exec.CommandContext(cmd.Context(), filepath.Join(filepath.Dir(self), mirror.Program), args...)
	provider.Stdout, provider.Stderr = cmd.OutOrStdout(), cmd.ErrOrStderr()
	if err := provider.Start(); err != nil {
		return diagnose.Failure("cannot run the provider beside this program: %w", err).
			Fix("Keep both programs of a release in one folder, or run `make install` in a checkout.")
	}
	if provider.Wait() != nil {
		return childStatus(1) // it has said why
	}
	return nil
}
