//go:build unix

package diagnose

import (
	"os/exec"
	"strings"
	"testing"
)

func TestAQuotedWordReachesTheProgramAsItWas(t *testing.T) {
	words := []string{"", "plain-1.2", "a b", "it's", `"$HOME"`, "`id`", "$(id)", "a;b&c|d", `back\slash`, "*", "~", "#x", "!!", "{a,b}", "é"}
	line := `printf '%s\n'`
	for _, word := range words {
		line += " " + Command(word)
	}
	out, err := exec.Command("sh", "-c", line).Output()
	if want := strings.Join(words, "\n") + "\n"; err != nil || string(out) != want {
		t.Errorf("%s printed %q, %v", line, out, err)
	}
}
