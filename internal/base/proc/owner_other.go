//go:build !linux && !darwin

package proc

import (
	"errors"
	"os"

	"github.com/shirou/gopsutil/v4/process"
)

func lookUp(pid int) (info, error) {
	id, err := identify(pid)
	if err != nil {
		return info{}, err
	}
	found := &process.Process{Pid: int32(pid)}
	parent, _ := found.Ppid()
	name, _ := found.Name()
	return info{ID: id, parent: int(parent), name: name}, nil
}

// identify leaves out the parent, for which Windows lists every process.
func identify(pid int) (ID, error) {
	found, err := process.NewProcess(int32(pid))
	if errors.Is(err, process.ErrorProcessNotRunning) {
		return ID{}, os.ErrProcessDone
	}
	if err != nil {
		return ID{}, err
	}
	started, err := found.CreateTime()
	return ID{PID: pid, Started: started}, err
}

// Tell does nothing: only Linux can open another process's stderr.
func (ID) Tell(string) {}
