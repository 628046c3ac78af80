package cli

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubemint/kubemint/internal/app/wrap"
	"github.com/kubemint/kubemint/internal/auth/cachekey"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/cluster/access"
)

func newWrap() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "wrap [flags]",
		Short: "Put your kubeconfig's plugins behind the cache",
		Long: `Edits your kubeconfig files so that each exec plugin runs through kubemint, which
keeps its credential for all your terminals. Nothing else in the files changes,
and "kubemint unwrap" undoes it.

kubemint must notice when you switch accounts. It knows where the plugins of AWS,
Google and Azure keep theirs, and skips any other unless --cache-files says so.`,
		Example: `  kubemint wrap --dry-run
  kubemint wrap --context do-ams3 --cache-files ~/.config/doctl/config.yaml`,
	}
	return bindWrap(cmd, wrap.Wrap, cachekey.FilesKey, cachekey.EnvKey)
}

func newUnwrap() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "unwrap [flags]",
		Short:   "Undo wrap",
		Long:    `Takes out what "kubemint wrap" put into your kubeconfig files, and keeps the edits made since.`,
		Example: "  kubemint unwrap --context prod",
	}
	return bindWrap(cmd, wrap.Unwrap)
}

func bindWrap(cmd *cobra.Command, change func(context.Context, wrap.Options) ([]wrap.Report, error), more ...spec.Key) *cobra.Command {
	path := spec.Key{Name: "config_path", Type: spec.Path, Flag: "kubeconfig",
		Help: "Kubeconfig to edit, or several (default: those that kubectl reads)"}
	only := spec.Key{Name: "config_context", Type: spec.Text, Flag: "context", Help: "Change only this context's user (default: every user)"}
	keys := append([]spec.Key{path, only}, more...)
	dryRun := cmd.Flags().Bool("dry-run", false, "Print a diff, and change nothing")
	flags := bindSpec(cmd, spec.Schema{{Keys: keys}})
	cmd.Args = noArgs
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		env, err := environment()
		if err != nil {
			return err
		}
		s, err := flagSpec(flags, keys)
		if err != nil {
			return err
		}
		paths, err := kubeconfigPaths(s.Get(path), env)
		if err != nil {
			return err
		}
		reports, err := change(cmd.Context(), wrap.Options{
			Paths: paths, Context: s.Get(only), CacheEnv: s.List(cachekey.EnvKey), CacheFiles: s.List(cachekey.FilesKey),
			DryRun: *dryRun, Env: env,
		})
		users := printWrapped(cmd, reports, *dryRun)
		if err == nil && users == 0 {
			fmt.Fprintf(cmd.ErrOrStderr(), "There is no plugin to %s.\n", cmd.Name())
		}
		return err
	}
	return cmd
}

// kubeconfigPaths returns the files that --kubeconfig names, or else those that kubectl reads.
func kubeconfigPaths(named string, env environ.Environment) ([]string, error) {
	if named != "" {
		return access.Paths(named, env), nil
	}
	paths, err := access.DefaultPaths(env)
	if err != nil {
		return nil, diagnose.Usage("%s", err.Error()).Fix("Pass --kubeconfig.")
	}
	return access.Paths(strings.Join(paths, string(filepath.ListSeparator)), env), nil
}

// printWrapped returns the number of users that it told of.
func printWrapped(cmd *cobra.Command, reports []wrap.Report, dryRun bool) (users int) {
	verb := map[string]string{"wrap": "Wrapped", "unwrap": "Unwrapped"}[cmd.Name()]
	if dryRun {
		verb = "Would " + cmd.Name()
	}
	for _, report := range reports {
		for _, user := range report.Users {
			line := fmt.Sprintf("%s user %s in %s.", verb, user.Name, report.Path)
			if user.Skipped != nil {
				line = fmt.Sprintf("Skipped user %s in %s: %v.", user.Name, report.Path, user.Skipped)
			}
			fmt.Fprintln(cmd.OutOrStdout(), diagnose.Printable(line))
		}
		for line := range strings.Lines(strings.ReplaceAll(report.Diff, "\t", "  ")) {
			fmt.Fprintln(cmd.OutOrStdout(), diagnose.Printable(strings.TrimSuffix(line, "\n")))
		}
		users += len(report.Users)
	}
	return users
}
