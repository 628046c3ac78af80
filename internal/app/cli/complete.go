package cli

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/cluster/access"
)

// addCompletion makes the `completion` command fail as ours do, and has the shell complete --context everywhere.
func addCompletion(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	completion, _, _ := root.Find([]string{"completion"})
	completion.Args, completion.RunE = cobra.ArbitraryArgs, needSubcommand
	for _, shell := range completion.Commands() {
		shell.Args = noArgs
	}
	for _, cmd := range root.Commands() {
		_ = cmd.RegisterFlagCompletionFunc(access.ContextKey.FlagName(), completeContext) // not every command has it
	}
}

func completeContext(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	env, err := environment()
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	paths, _ := kubeconfigPaths(spec.Typed(cmd.Flags().Lookup(access.PathKey.FlagName())), env)
	names, _, _ := access.Contexts(spec.Spec{access.PathKey.Name: strings.Join(paths, string(filepath.ListSeparator))}, env)
	unfit := func(name string) bool { return !strings.HasPrefix(name, typed) || diagnose.Printable(name) != name }
	return slices.DeleteFunc(names, unfit), cobra.ShellCompDirectiveNoFileComp
}
