package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/mitchellh/go-wordwrap"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/cluster/access"
	"github.com/kubemint/kubemint/internal/serve/tunnel"
)

const (
	helpWidth = 100
	// fewKeys is as many keys as a command's help lists in full.
	fewKeys = 6
)

// commonFlags returns the keys' flags that a command's help shows. The help topics have the rest.
func commonFlags(cmd *cobra.Command) []string {
	return append([]string{"kubeconfig", "context", "namespace", "service-account"}, map[string][]string{
		"credential": {"cache-env", "cache-files", "min-ttl"},
		"token":      {"min-ttl"},
		"inspect":    {"issuer"},
		"tunnel":     {"local-port", "allow-unready", "connection-wait", "wait"},
		"kubeconfig": {"as", "name", "wait"},
		"run":        {"as", "wait"},
		"proxy":      {"as", "wait"},
		"whoami":     {"as"},
		"doctor":     {"as", "target"},
	}[cmd.Name()]...)
}

// printUsage stands in for cobra's, which lists every key. The flags are not hidden, so man pages and completion have them all.
func printUsage(cmd *cobra.Command) error {
	w := cmd.OutOrStderr()
	fmt.Fprintln(w, "Usage:")
	if !cmd.HasAvailableSubCommands() || cmd.Example != "" && cmd.HasParent() {
		fmt.Fprintf(w, "  %s\n", cmd.UseLine())
	}
	if cmd.HasAvailableSubCommands() {
		fmt.Fprintf(w, "  %s COMMAND\n", cmd.CommandPath())
	}
	if cmd.HasExample() {
		fmt.Fprintf(w, "\nExamples:\n%s\n", cmd.Example)
	}
	for _, group := range append(slices.Clone(cmd.Groups()), &cobra.Group{Title: "Commands:"}) {
		printCommands(w, cmd, group)
	}
	if !cmd.HasParent() {
		_, err := fmt.Fprint(w, "\n\"kubemint help\" takes a command, a source such as eks, \"flags\" or \"keys\".\n"+
			"With any command, --verbose (-v) prints debug lines on stderr.\n")
		return err
	}

	own, keys := newFlagSet(), newFlagSet()
	cmd.Flags().SortFlags = false
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if spec.IsKey(flag) {
			keys.AddFlag(flag)
		} else if flag.Name != "help" {
			own.AddFlag(flag)
		}
	})
	count := 0
	keys.VisitAll(func(*pflag.Flag) { count++ })
	if count <= fewKeys {
		keys.AddFlagSet(own)
		printFlags(w, "Flags", keys)
		return nil
	}
	printFlags(w, "Flags", own)
	printFlags(w, "Cluster and identity", pickFlags(keys, commonFlags(cmd)))
	_, err := fmt.Fprintf(w, "\n\"kubemint help flags\" has more of these, and \"kubemint help SOURCE\" those of each source:\n  %s\n",
		strings.Join(sourcesWithKeys(), ", "))
	return err
}

func printCommands(w io.Writer, parent *cobra.Command, group *cobra.Group) {
	title := "\n" + group.Title + "\n"
	for _, cmd := range parent.Commands() {
		if cmd.GroupID == group.ID && cmd.IsAvailableCommand() {
			fmt.Fprintf(w, "%s  %-12s %s\n", title, cmd.Name(), cmd.Short)
			title = ""
		}
	}
}

func newFlagSet() *pflag.FlagSet {
	set := pflag.NewFlagSet("", pflag.ContinueOnError)
	set.SortFlags = false
	return set
}

func pickFlags(from *pflag.FlagSet, names []string) *pflag.FlagSet {
	picked := newFlagSet()
	for _, name := range names {
		flag := from.Lookup(name)
		if flag != nil && picked.Lookup(name) == nil {
			picked.AddFlag(flag)
		}
	}
	return picked
}

func printFlags(w io.Writer, title string, set *pflag.FlagSet) {
	if set.HasAvailableFlags() {
		fmt.Fprintf(w, "\n%s:\n%s", title, set.FlagUsagesWrapped(helpWidth))
	}
}

func sourcesWithKeys() (names []string) {
	for _, group := range access.RecipeSchema {
		name, isSource := strings.CutPrefix(group.Title, "Source ")
		if isSource {
			names = append(names, name)
		}
	}
	return names
}

// helpTopics returns what `kubemint help` takes besides a command's name.
func helpTopics() []*cobra.Command {
	topics := []*cobra.Command{
		topic("keys", "The keys of a spec", printKeys),
		topic("flags", "The flags that name a cluster and an identity", printGeneralFlags),
	}
	for _, name := range append(sourcesWithKeys(), "in-cluster") {
		topics = append(topics, topic(name, "The flags of the source "+name, func(w io.Writer) { printSourceFlags(w, name) }))
	}
	return topics
}

func topic(name, short string, write func(io.Writer)) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short}
	cmd.SetHelpFunc(func(cmd *cobra.Command, _ []string) { write(cmd.OutOrStdout()) })
	return cmd
}

// flagsOf returns the flags of some keys, worded as they are on a command.
func flagsOf(keys []spec.Key) *pflag.FlagSet {
	all := newFlagSet()
	tunnel.Schema.For(spec.Commands).Bind(all)
	var names []string
	for _, key := range (spec.Schema{{Keys: keys}}).Keys() {
		if !key.Secret {
			names = append(names, key.FlagName())
		}
	}
	return pickFlags(all, names)
}

func printGeneralFlags(w io.Writer) {
	fmt.Fprintf(w, "These flags name a cluster and an identity. \"kubemint help SOURCE\" has those of each source:\n  %s\n",
		strings.Join(sourcesWithKeys(), ", "))
	for _, group := range tunnel.Schema.For(spec.Commands) {
		if !strings.HasPrefix(group.Title, "Source ") && group.Title != "Several sources" {
			printFlags(w, group.Title, flagsOf(group.Keys))
		}
	}
}

func printSourceFlags(w io.Writer, name string) {
	kind, _ := access.Choose(spec.Spec{"source": name}) // every topic is a source
	if len(kind.Keys) == 0 {
		fmt.Fprintf(w, "The source %s has no flags of its own. Choose it with --source %[1]s.\n", name)
		return
	}
	fmt.Fprintf(w, "Choose the source %s with --source %[1]s, or with flags that only it takes.\n", name)
	printFlags(w, "Flags", flagsOf(kind.Keys))
}

func printKeys(w io.Writer) {
	fmt.Fprint(w, "A spec is one flat map: snake_case in a query or in KUBEMINT_SPEC, --kebab-case as flags.\n"+
		"A key marked * is secret. It also comes as <key>_file and <key>_env, and only those are flags.\n")
	const nameWidth = 28
	for _, group := range tunnel.Schema {
		fmt.Fprintf(w, "\n%s:\n", group.Title)
		for _, key := range group.Keys {
			if key.Secret {
				key.Name += "*"
			}
			help := wordwrap.WrapString(strings.ReplaceAll(key.Describe(), "`", ""), helpWidth-nameWidth-3)
			fmt.Fprintf(w, "  %-*s %s\n", nameWidth, key.Name, strings.ReplaceAll(help, "\n", "\n"+strings.Repeat(" ", nameWidth+3)))
		}
	}
}
