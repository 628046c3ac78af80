//go:build !linux

package proc

import (
	"errors"
	"os"
	"runtime"

	"github.com/shirou/gopsutil/v4/process"
)

func lookUp(pid int) (p info, err error) {
	found, err := process.NewProcess(int32(pid))
	if errors.Is(err, process.ErrorProcessNotRunning) {
		return p, os.ErrProcessDone
	}
	if err != nil {
		return p, err
	}
	if runtime.GOOS != "windows" {
		if status, err := found.Status(); err == nil && len(status) > 0 && status[0] == process.Zombie {
			return p, os.ErrProcessDone
		}
	}
	parent, _ := found.Ppid()
	p.PID, p.parent = pid, int(parent)
	p.name, _ = found.Name()
	p.Started, err = found.CreateTime()
	return p, err
}

// identify leaves out the state, for which macOS runs ps.
func identify(pid int) (ID, error) {
	started, err := (&process.Process{Pid: int32(pid)}).CreateTime()
	return ID{PID: pid, Started: started}, err
}

// Tell does nothing: only Linux can open another process's stderr.
func (ID) Tell(string) {}
