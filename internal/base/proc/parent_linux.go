package proc

import "syscall"

// endWithParent keeps a child outside our group from outliving a kill of that group.
func endWithParent(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGTERM }
