package source

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"sync"

	"github.com/kubemint/kubemint/internal/base/fsutil"
	"github.com/kubemint/kubemint/internal/base/retry"
)

// pipes holds, by path, what this process has read from each pipe. A second read would find
// it empty, and an SDK would then go on to the next account in its chain.
var pipes struct {
	sync.Mutex
	byPath map[string]pipe
}

type pipe struct {
	info fs.FileInfo
	read func() ([]byte, error)
}

// ReadFile returns the content of a file that a cloud's variable names. A pipe is read once in a process.
func ReadFile(ctx context.Context, path string) ([]byte, error) {
	info, err := os.Stat(path)
	if err != nil || !fsutil.IsStream(path) {
		return fsutil.Read(path)
	}
	pipes.Lock()
	p, known := pipes.byPath[path]
	if !known || !os.SameFile(p.info, info) {
		p = pipe{info, sync.OnceValues(func() ([]byte, error) { return fsutil.ReadStream(context.WithoutCancel(ctx), path) })}
		if pipes.byPath == nil {
			pipes.byPath = map[string]pipe{}
		}
		pipes.byPath[path] = p
	}
	pipes.Unlock()
	data, err := retry.Within(ctx, p.read)
	if err != nil {
		// As text: a pipe that stays silent is no fault of the network.
		return nil, fmt.Errorf("cannot read the pipe %s: %s", path, err.Error())
	}
	return data, nil
}
