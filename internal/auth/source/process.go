package source

import (
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/environ"
)

// ErrOtherEnv says that a source cannot run in this process: its SDK reads the
// process's own variables, and those differ from the ones it was given.
var ErrOtherEnv = errors.New("the cloud's SDK reads this process's variables")

// InProcess returns ErrOtherEnv unless this process agrees with vars on the variables that the SDK reads. A final *
// in their names matches any ending. Those in passed do not count, since the source hands them to the SDK itself.
func InProcess(vars environ.Vars, read []string, passed ...string) error {
	own := environ.Vars(os.Environ())
	for _, entry := range slices.Concat(vars, own).Without(passed...).Matching(read...) {
		if name, _, _ := strings.Cut(entry, "="); vars.Get(name) != own.Get(name) {
			return diagnose.Usage("%w, and %s differs there", ErrOtherEnv, name).
				Fix("Set %s for the whole process, or choose the account with the source's own keys.", name)
		}
	}
	return nil
}
