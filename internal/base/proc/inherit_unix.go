//go:build unix

package proc

import (
	"cmp"
	"os"
	"os/exec"
	"syscall"
)

// Inherit gives cmd a socket as its next extra file, and a process group of its own, which Ctrl-C does not reach.
// Close the file once cmd has started.
func Inherit(cmd *exec.Cmd, socket syscall.Conn) (*os.File, error) {
	raw, err := socket.SyscallConn()
	if err != nil {
		return nil, err
	}
	// The socket's own File method would put it in blocking mode, in this process too.
	var copied int
	var dupErr error
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	err = raw.Control(func(fd uintptr) { copied, dupErr = syscall.Dup(int(fd)) })
	if err = cmp.Or(err, dupErr); err != nil {
		return nil, err
	}
	syscall.CloseOnExec(copied)
	file := os.NewFile(uintptr(copied), "socket")
	cmd.ExtraFiles, cmd.SysProcAttr = append(cmd.ExtraFiles, file), &syscall.SysProcAttr{Setpgid: true}
	return file, nil
}
