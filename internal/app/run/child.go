// Package run prepares a command's cluster access, runs it, and cleans up.
package run

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"syscall"

	"github.com/kubemint/kubemint/internal/base/fsutil"
	"github.com/kubemint/kubemint/internal/base/proc"
)

// A SignalsFunc starts listening for the signals that a child is to get.
type SignalsFunc func() (received <-chan os.Signal, stop func())

// Wait starts cmd, keeps the files for it, passes signals on, and returns its status as a shell would.
//
// Terraform stops gracefully on one interrupt and abandons its work on two, so
// each must arrive exactly once. At a terminal the child shares our group and
// the keyboard reaches it directly. Elsewhere it gets a group of its own, so
// that a signal sent to ours reaches it only through us.
func Wait(ctx context.Context, cmd *exec.Cmd, files *fsutil.TempFiles, listen SignalsFunc) (int, error) {
	atKeyboard := func() bool { return false }
	if terminal, err := proc.OpenTerminal(); err == nil {
		defer terminal.Close()
		atKeyboard = terminal.Foreground
	} else {
		proc.OwnGroup(cmd)
	}
	signals, stop := listen()
	defer stop()
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	files.KeepFor(cmd.Process.Pid)
	done := make(chan error, 1)
	go func() { done <- cmd.Wait() }()
	for {
		select {
		case sig := <-signals:
			if typed := sig == os.Interrupt || sig == syscall.SIGQUIT; !typed || !atKeyboard() {
				_ = proc.Forward(cmd, sig)
			}
		case err := <-done:
			exit, ok := errors.AsType[*exec.ExitError](err)
			if !ok {
				return 0, err
			}
			if status, ok := exit.Sys().(syscall.WaitStatus); ok && status.Signaled() {
				return 128 + int(status.Signal()), nil
			}
			return exit.ExitCode(), nil
		}
	}
}
