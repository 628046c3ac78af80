package proc

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// lookUp reads the start time in ticks since boot. Portable libraries turn that
// into a date, which shifts whenever the clock is set.
func lookUp(pid int) (p info, err error) {
	data, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ESRCH) {
		return p, err
	}
	return parseStat(pid, string(data))
}

func parseStat(pid int, stat string) (p info, err error) {
	open, end := strings.IndexByte(stat, '('), strings.LastIndexByte(stat, ')')
	fields := strings.Fields(stat[end+1:])
	if open < 0 || end < open || len(fields) < 20 || fields[0] == "Z" {
		return p, os.ErrProcessDone
	}
	p.PID, p.name = pid, stat[open+1:end]
	p.parent, _ = strconv.Atoi(fields[1])
	p.Started, _ = strconv.ParseInt(fields[19], 10, 64)
	return p, nil
}

func identify(pid int) (ID, error) {
	p, err := lookUp(pid)
	return p.ID, err
}

// Tell writes text to the process's stderr, if that is a terminal or a pipe. In
// a file, the process would write over it. Nothing stays open, so nobody who
// reads that stream is kept waiting.
func (id ID) Tell(text string) {
	path := fmt.Sprintf("/proc/%d/fd/2", id.PID)
	stat, err := os.Stat(path)
	if err != nil || stat.Mode()&(fs.ModeNamedPipe|fs.ModeCharDevice) == 0 || !id.Alive() {
		return
	}
	if stderr, err := os.OpenFile(path, os.O_WRONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0); err == nil {
		_ = stderr.SetWriteDeadline(time.Now().Add(time.Second))
		_, _ = stderr.WriteString(text)
		_ = stderr.Close()
	}
}
