package proc

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// stateZombie is SZOMB in sys/proc.h.
const stateZombie = 5

// lookUp asks the kernel once. Portable libraries run ps for a process's state.
func lookUp(pid int) (info, error) {
	found, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	// The answer for a number that no process has is empty, which reads as EIO.
	if errors.Is(err, unix.EIO) || err == nil && found.Proc.P_stat == stateZombie {
		return info{}, os.ErrProcessDone
	}
	if err != nil {
		return info{}, err
	}
	started := found.Proc.P_starttime
	id := ID{PID: pid, Started: started.Sec*1000 + int64(started.Usec)/1000}
	return info{ID: id, parent: int(found.Eproc.Ppid), name: unix.ByteSliceToString(found.Proc.P_comm[:])}, nil
}

func identify(pid int) (ID, error) {
	p, err := lookUp(pid)
	return p.ID, err
}

// Tell does nothing: only Linux can open another process's stderr.
func (ID) Tell(string) {}
