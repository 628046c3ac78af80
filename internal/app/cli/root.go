package cli

import (
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/spec"
)

// A section is a heading of the help, and the commands under it by name.
type section struct {
	title    string
	commands map[string]func() *cobra.Command
}

func sections() []section {
	type commands = map[string]func() *cobra.Command
	return []section{
		{"Terraform stacks:", commands{
			"install": newInstall, "adopt": newAdopt, "check": newCheck, "break-glass": newBreakGlass, "tfvars": newTfvars,
		}},
		{"Every day:", commands{"wrap": newWrap, "unwrap": newUnwrap, "whoami": newWhoami, "login": newLogin, "logout": newLogout}},
		{"Give a program access:", commands{
			"run": newRun, "kubeconfig": newKubeconfig, "proxy": newProxy, "tunnel": newTunnel, "token": newToken,
		}},
		{"Called by Terraform and kubectl:", commands{"external": newExternal, "credential": newCredential}},
		{"Find out what is wrong:", commands{"doctor": newDoctor, "inspect": newInspect, "cache": newCache}},
		{otherCommands, commands{"version": newVersion}},
	}
}

const otherCommands = "Other:"

// NewRoot returns the command that args ask for or, if they name none, all commands.
func NewRoot(version string, args []string) *cobra.Command {
	root := group("kubemint", "Cluster access for Terraform, helm and kubectl that does not expire mid-run")
	root.Annotations = map[string]string{"version": version}
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetFlagErrorFunc(flagError)
	verbose := root.PersistentFlags().BoolP("verbose", "v", false, "Print debug lines on stderr")
	root.PersistentPreRun = func(*cobra.Command, []string) { setUpLog(*verbose) }
	root.SetUsageFunc(printUsage)
	// Only the command that was asked for: every kubectl call would pay for the others.
	for _, s := range sections() {
		if len(args) > 0 && s.commands[args[0]] != nil {
			root.CompletionOptions.DisableDefaultCmd = true
			root.AddCommand(s.commands[args[0]]())
			return root
		}
	}
	for _, s := range sections() {
		root.AddGroup(&cobra.Group{ID: s.title, Title: s.title})
		for _, build := range s.commands {
			cmd := build()
			cmd.GroupID = s.title
			root.AddCommand(cmd)
		}
	}
	root.AddCommand(helpTopics()...)
	root.SetCompletionCommandGroupID(otherCommands)
	root.SetHelpCommandGroupID(otherCommands)
	root.Long = root.Short + `.

Clients get a local proxy or an exec plugin, and kubemint renews the credential.

Exit codes: 0 done, 1 failed, 2 bad usage or spec, 3 sign-in needed.
"run" and "break-glass" pass on their command's.`
	root.Example = `  kubemint adopt --write && terraform init && terraform apply
  kubemint run --context prod --service-account ci/deployer -- helmfile sync`
	root.Version = versionLine(root)
	root.SetVersionTemplate("{{.Version}}\n")
	addCompletion(root)
	return root
}

// group returns a command that only holds others.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, Args: cobra.ArbitraryArgs, RunE: needSubcommand, SuggestionsMinimumDistance: 2}
	cmd.AddCommand(commands...)
	return cmd
}

func needSubcommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return cmd.Help()
	}
	err := diagnose.Usage("unknown command %.40q", args[0])
	near := cmd.SuggestionsFor(args[0])
	if len(near) > 0 {
		return err.Fix("Did you mean %q?", near[0])
	}
	return err.Fix("%s", seeHelp(cmd))
}

func noArgs(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		return diagnose.Usage("%s takes no arguments", cmd.CommandPath()).Fix("%s", seeHelp(cmd))
	}
	return nil
}

func seeHelp(cmd *cobra.Command) string { return "See `" + cmd.CommandPath() + " --help`." }

func flagError(cmd *cobra.Command, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return diagnose.Usage("%w", err).Fix("%s", seeHelp(cmd))
	}
	// Only the name is repeated: pflag's text may hold the value too.
	name := unknown.GetSpecifiedName()
	if unknown.GetSpecifiedShortnames() != "" {
		return diagnose.Usage("unknown flag -%s", name).Fix("%s", seeHelp(cmd))
	}
	if cmd.Flags().Lookup(name+"-file") != nil {
		return diagnose.Usage("there is no --%s, since every user can see a command line", name).
			Fix("Use --%s-file or --%[1]s-env.", name)
	}
	failure := diagnose.Usage("unknown flag --%.40s", name)
	var known []string
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { known = append(known, flag.Name) })
	nearest, ok := spec.Nearest(name, known)
	if ok {
		return failure.Fix("Did you mean --%s?", nearest)
	}
	return failure.Fix("%s", seeHelp(cmd))
}

func newVersion() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print the version", Args: noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprintln(cmd.OutOrStdout(), versionLine(cmd))
			return err
		},
	}
}

func versionOf(cmd *cobra.Command) string {
	v := cmd.Root().Annotations["version"]
	info, ok := debug.ReadBuildInfo()
	if ok && v == "" {
		v = info.Main.Version
	}
	return v
}

func versionLine(cmd *cobra.Command) string {
	return fmt.Sprintf("kubemint %s %s/%s %s", versionOf(cmd), runtime.GOOS, runtime.GOARCH, runtime.Version())
}
