package cli

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const screenHeight = 50

func helpOf(t *testing.T, args ...string) string {
	t.Helper()
	var out strings.Builder
	root := NewRoot("", args)
	root.SetOut(&out)
	root.SetArgs(args)
	if err := root.Execute(); err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(out.String()) {
		if utf8.RuneCountInString(line) > helpWidth+1 {
			t.Errorf("%v has a line that is too wide: %s", args, line)
		}
	}
	return out.String()
}

func TestHelpFitsAScreenAndHasEveryFlagSomewhere(t *testing.T) {
	topics := ""
	for _, topic := range helpTopics() {
		topics += helpOf(t, "help", topic.Name())
	}
	var visit func(cmd *cobra.Command)
	visit = func(cmd *cobra.Command) {
		if !cmd.IsAvailableCommand() || cmd.Name() == "completion" {
			return
		}
		help := helpOf(t, append(strings.Fields(cmd.CommandPath())[1:], "--help")...)
		if strings.Count(help, "\n") > screenHeight {
			t.Errorf("the help of %s is longer than %d lines", cmd.CommandPath(), screenHeight)
		}
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			// The man pages leave out a hidden flag.
			if flag.Hidden || !strings.Contains(help+topics, "  --"+flag.Name+" ") && !strings.Contains(help, ", --"+flag.Name+" ") {
				t.Errorf("no help shows --%s of %s", flag.Name, cmd.CommandPath())
			}
		})
		for _, child := range cmd.Commands() {
			visit(child)
		}
	}
	visit(NewRoot("", nil))
}
