package proc

import (
	"os"
	"os/exec"

	"golang.org/x/sys/windows"
)

const terminalIn, terminalOut = "CONIN$", "CONOUT$"

// Foreground is always true: a console sends Ctrl-C to every process on it.
func (Terminal) Foreground() bool { return true }

// OwnGroup does nothing: without a console there are no signals to keep apart.
func OwnGroup(*exec.Cmd) {}

// Shield does nothing: a console sends Ctrl-C to every process that can prompt on it.
func Shield(*exec.Cmd) {}

// Kill ends cmd.
func Kill(cmd *exec.Cmd) error { return cmd.Process.Kill() }

// Forward does nothing: the console has already told the child.
func Forward(*exec.Cmd, os.Signal) error { return nil }

// Detach makes cmd start with a hidden console of its own, which its children share.
// With no console at all, each plugin that it ran would open a window.
func Detach(cmd *exec.Cmd) {
	cmd.SysProcAttr = &windows.SysProcAttr{CreationFlags: windows.CREATE_NO_WINDOW | windows.CREATE_NEW_PROCESS_GROUP}
}
