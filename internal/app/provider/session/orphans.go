package session

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/fsutil"
)

const orphanRemedy = "A release that the apply was to remove may be orphaned: still in the cluster, but no longer in the state.\n" +
	"Mend the cause and look with `helm list --all-namespaces`. Then uninstall such a release, or import it again."

// An orphanNote is the path of a file that names the releases that helm missed in an apply, or "" for no file. The engines
// skip Close once another resource has failed, as one will in an outage, and then only the next plan can name them.
type orphanNote string

func (s *Session) orphanNote(kubeconfigPath string) orphanNote {
	if kubeconfigPath == "" {
		return ""
	}
	return orphanNote(s.kubeconfigFile(kubeconfigPath) + ".orphans1") // the suffix holds the format's version
}

// add has nobody to tell of a failure, so Close remains the only report if the folder is read-only.
func (n orphanNote) add(release string) {
	file, err := os.OpenFile(string(n), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return
	}
	fmt.Fprintln(file, release)
	_ = file.Close()
}

func (n orphanNote) warnings() []Warning {
	text, _ := fsutil.Read(string(n)) // there is seldom one
	releases := slices.Compact(slices.Sorted(strings.Lines(string(text))))
	if len(releases) == 0 {
		return nil
	}
	return []Warning{{"The last apply may have orphaned a release",
		diagnose.Failure("helm could not look up these releases, and its provider took that to mean that they do not exist:\n  %s",
			strings.TrimSpace(strings.Join(releases, "  "))).Fix(orphanRemedy)}}
}

func (n orphanNote) remove() { _ = os.Remove(string(n)) }
