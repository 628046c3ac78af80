//go:build unix

package proc

import (
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

const terminalIn, terminalOut = "/dev/tty", "/dev/tty"

// Foreground reports whether the keyboard, Ctrl-C included, reaches this
// process's group.
func (t Terminal) Foreground() bool {
	group, err := unix.IoctlGetInt(int(t.In.Fd()), unix.TIOCGPGRP)
	return err == nil && group == syscall.Getpgrp()
}

// OwnGroup makes cmd start in a process group of its own.
func OwnGroup(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	endWithParent(cmd.SysProcAttr)
}

// Kill ends cmd, and its group if it has its own.
func Kill(cmd *exec.Cmd) error { return signalAll(cmd, syscall.SIGKILL) }

// Forward passes a signal on to cmd. An interrupt goes to its whole group, as
// from a keyboard. Other signals do not: they would kill Terraform's providers
// while it waits for them to finish.
func Forward(cmd *exec.Cmd, sig os.Signal) error {
	if sig == os.Interrupt {
		return signalAll(cmd, syscall.SIGINT)
	}
	return cmd.Process.Signal(sig)
}

func signalAll(cmd *exec.Cmd, sig syscall.Signal) error {
	if cmd.SysProcAttr != nil && cmd.SysProcAttr.Setpgid {
		return syscall.Kill(-cmd.Process.Pid, sig)
	}
	return cmd.Process.Signal(sig)
}
