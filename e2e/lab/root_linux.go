package lab

import (
	"os"
	"os/exec"
	"syscall"
)

// notAsRoot lets root run PostgreSQL, which refuses to. In a user namespace it
// sees another ID, yet can still read a checkout that only root can.
func notAsRoot(cmd *exec.Cmd) {
	if os.Geteuid() != 0 {
		return
	}
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	ids := []syscall.SysProcIDMap{{ContainerID: 65534, HostID: 0, Size: 1}}
	cmd.SysProcAttr.Cloneflags, cmd.SysProcAttr.UidMappings, cmd.SysProcAttr.GidMappings = syscall.CLONE_NEWUSER, ids, ids
}
