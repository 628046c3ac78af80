package session

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/kubemint/kubemint/internal/testutil"
)

// The words of the manual's table. A cell lists the alternatives that its row is for.
var (
	settingsWords = map[string]settingsKind{"known": settingsKnown, "unknown": settingsUnknown, "empty": settingsEmpty}
	stateWords    = map[string]stateKind{
		"nothing": stateNothing, "a cluster": stateCluster, "one that is off": stateOff, "one that is gone": stateGone,
	}
	findingWords = map[string]finding{
		"a placeholder": foundPlaceholder, "invalid settings": foundInvalid, "a failed lookup": foundNoLookup,
		"a need to sign in": foundNeedsUser, "no answer": foundNoAnswer, "a rejection": foundRejected,
		"an unidentified cluster": foundUnidentified, "another cluster": foundAnother, "the cluster": foundExpected,
	}
	modeWords = map[string]Mode{
		"The cluster": Live, "The cluster, read-only": Recorded, "The cluster, read-only and only if asked": Off,
		"The stub": Stub, "An empty cluster": Gone, "Nothing": noMode,
	}
)

// cellHolds reports whether a cell lists value.
func cellHolds[T comparable](t *testing.T, cell string, words map[string]T, value T) bool {
	cell = strings.ToLower(cell)
	return cell == "anything" || slices.ContainsFunc(strings.Split(strings.ReplaceAll(cell, " or ", ", "), ", "), func(word string) bool {
		meaning, known := words[word]
		if !known {
			t.Fatalf("the table has the unknown words %q", word)
		}
		return meaning == value
	})
}

func TestDecideIsTheTableInTheManual(t *testing.T) {
	manual := strings.ReplaceAll(string(testutil.Must(os.ReadFile("../../../../docs/provider.md"))(t)), "\r\n", "\n")
	_, table, _ := strings.Cut(manual, "| The settings are |")
	table, _, _ = strings.Cut(table, "\n\n")
	var rows [][]string
	for _, line := range strings.Split(table, "\n")[2:] {
		rows = append(rows, strings.Split(strings.TrimPrefix(line, "| "), " | "))
	}
	used := map[int]bool{}
	for settingsWord, settings := range settingsWords {
		for stateWord, state := range stateWords {
			for findingWord, found := range findingWords {
				i := slices.IndexFunc(rows, func(row []string) bool {
					return cellHolds(t, row[0], settingsWords, settings) && cellHolds(t, row[1], stateWords, state) &&
						cellHolds(t, row[2], findingWords, found)
				})
				if i < 0 {
					t.Fatalf("no row is for %s, %s and %s", settingsWord, stateWord, findingWord)
				}
				used[i] = true
				reads, _, _ := strings.Cut(rows[i][3], ":")
				if want, known := modeWords[reads]; !known || decide(settings, state, found) != want {
					t.Errorf("%s, %s and %s give the mode %q, but the manual says %q",
						settingsWord, stateWord, findingWord, decide(settings, state, found), reads)
				}
			}
		}
	}
	if len(used) != len(rows) {
		t.Errorf("only %d of the %d rows ever apply", len(used), len(rows))
	}
}
