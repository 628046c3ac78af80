//go:build unix

package proc

import (
	"errors"
	"os"
	"os/exec"
	"syscall"
)

// Tether makes cmd inherit a lock on a new file at path, which it passes on to
// all that it starts. Call release once cmd has ended.
func Tether(cmd *exec.Cmd, path string) (release func(), err error) {
	file, err := os.OpenFile(path, os.O_RDONLY|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	// Where locks do not work, nothing counts as tethered.
	_ = syscall.Flock(int(file.Fd()), syscall.LOCK_SH|syscall.LOCK_NB)
	cmd.ExtraFiles = append(cmd.ExtraFiles, file)
	return func() { _ = file.Close() }, nil
}

// Tethered reports whether any of those processes still runs, even if its
// parents are gone.
func Tethered(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	return errors.Is(syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK)
}
