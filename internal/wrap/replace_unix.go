//go:build unix

package wrap

import (
	"os"
	"syscall"

	"github.com/kubemint/kubemint/internal/diagnose"
)

// checkReplaceable fails if a new file in path's place would lose something that the old one has.
func checkReplaceable(path string) error {
	var stat syscall.Stat_t
	err := syscall.Stat(path, &stat)
	switch {
	case err != nil:
		return err
	case stat.Nlink > 1:
		return diagnose.Failure("it has hard links, which replacing it would break").Fix("Make them symbolic links.")
	case int(stat.Uid) != os.Geteuid():
		return diagnose.Failure("it belongs to another user").Fix("Run this as its owner, or name your own files with --kubeconfig.")
	}
	return nil
}
