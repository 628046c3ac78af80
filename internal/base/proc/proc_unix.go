//go:build unix

package proc

import (
	"os"
	"os/exec"
	"strconv"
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

// Shield keeps Ctrl-C from ending cmd. At a terminal cmd stays in our group and ignores the signal,
// because only the foreground group may prompt there. Elsewhere it gets a group of its own.
func Shield(cmd *exec.Cmd) {
	terminal, err := OpenTerminal()
	if err == nil {
		defer terminal.Close()
	}
	if err != nil || !terminal.Foreground() {
		OwnGroup(cmd)
		return
	}
	// Go cannot start a program with a signal ignored. The command's words are arguments, and never part of the script.
	cmd.Args = append([]string{"sh", "-c", `trap '' INT; exec "$@"`, "sh", cmd.Path}, cmd.Args[1:]...)
	cmd.Path, cmd.SysProcAttr = "/bin/sh", &syscall.SysProcAttr{}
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

// Detach makes cmd start in a session of its own, out of reach of the terminal
// and of signals sent to our group.
func Detach(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	// A shell may have passed us more than three descriptors, and whoever reads
	// one of those pipes would wait for cmd to end.
	open, _ := os.ReadDir("/dev/fd")
	for _, entry := range open {
		if fd, err := strconv.Atoi(entry.Name()); err == nil && fd > 2 {
			syscall.CloseOnExec(fd)
		}
	}
}
