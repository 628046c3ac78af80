package cli

import (
	"errors"
	"fmt"
	"maps"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kubemint/kubemint/internal/diagnose"
	"github.com/kubemint/kubemint/internal/spec"
	"github.com/kubemint/kubemint/internal/tunnel"
)

// NewRoot returns the command that args ask for or, if they name none, all commands.
func NewRoot(version string, args []string) *cobra.Command {
	builders := map[string]func() *cobra.Command{
		"external": newExternal, "credential": newCredential, "kubeconfig": newKubeconfig, "run": newRun, "tunnel": newTunnel,
		"proxy":   newProxy,
		"inspect": newInspect, "doctor": newDoctor, "login": newLogin, "logout": newLogout, "cache": newCache,
		"break-glass": newBreakGlass, "tfvars": newTfvars, "version": newVersion,
	}
	root := group("kubemint", "Cluster access for Terraform, helm and kubectl that does not expire mid-run")
	root.Annotations = map[string]string{"version": version}
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetFlagErrorFunc(flagError)
	verbose := root.PersistentFlags().BoolP("verbose", "v", false, "Print debug lines on stderr")
	root.PersistentPreRun = func(*cobra.Command, []string) { setUpLog(*verbose) }
	// Only the command that was asked for: every kubectl call would pay for the others.
	if len(args) > 0 && builders[args[0]] != nil {
		root.CompletionOptions.DisableDefaultCmd = true
		root.AddCommand(builders[args[0]]())
		return root
	}
	for build := range maps.Values(builders) {
		root.AddCommand(build())
	}
	root.AddCommand(newKeysTopic())
	root.Long = root.Short + `.

Instead of a token, kubemint hands out a recipe: an exec block that every
Kubernetes client runs again when its credential nears expiry.

Exit codes: 0 done, 1 failed, 2 bad usage or spec, 3 sign-in needed.
"run" and "break-glass" pass on their command's.`
	root.Example = `  # In Terraform
  data "external" "access" {
    program = ["kubemint", "external"]
    query   = { kubeconfig = azurerm_kubernetes_cluster.main.kube_config_raw }
  }

  # In a shell
  kubemint run --context prod --service-account ci/deployer -- helmfile sync`
	root.Version = versionLine(root)
	root.SetVersionTemplate("{{.Version}}\n")
	root.RunE = func(cmd *cobra.Command, args []string) error {
		if *verbose && len(args) == 0 { // alone, -v is short for --version
			return newVersion().RunE(cmd, args)
		}
		return needSubcommand(cmd, args)
	}
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		if cmd.Name() == "completion" {
			cmd.Args, cmd.RunE = cobra.ArbitraryArgs, needSubcommand
			for _, shell := range cmd.Commands() {
				shell.Args = noArgs
			}
		}
	}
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
	if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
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
	if nearest, ok := spec.Nearest(name, known); ok {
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

func versionLine(cmd *cobra.Command) string {
	v := cmd.Root().Annotations["version"]
	if info, ok := debug.ReadBuildInfo(); ok && v == "" {
		v = info.Main.Version
	}
	return fmt.Sprintf("kubemint %s %s/%s %s", v, runtime.GOOS, runtime.GOARCH, runtime.Version())
}

func newKeysTopic() *cobra.Command {
	cmd := &cobra.Command{Use: "keys", Short: "The keys of a spec"}
	cmd.SetHelpFunc(func(cmd *cobra.Command, _ []string) {
		var b strings.Builder
		b.WriteString("A spec is one flat map: snake_case in a query or in KUBEMINT_SPEC, --kebab-case as flags.\n" +
			"A key marked * is secret. It also comes as <key>_file and <key>_env, and only those are flags.\n")
		for _, group := range tunnel.Schema {
			fmt.Fprintf(&b, "\n%s:\n", group.Title)
			for _, key := range group.Keys {
				if key.Secret {
					key.Name += "*"
				}
				fmt.Fprintf(&b, "  %-27s %s\n", key.Name, strings.ReplaceAll(key.Help, "`", ""))
			}
		}
		fmt.Fprint(cmd.OutOrStdout(), b.String())
	})
	return cmd
}
