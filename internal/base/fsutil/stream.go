package fsutil

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/kubemint/kubemint/internal/base/retry"
	"github.com/kubemint/kubemint/internal/base/text"
)

// streamTimeout leaves time to type a passphrase for the command that writes to a pipe,
// such as gpg or sops.
const streamTimeout = time.Minute

// IsStream reports whether path leads to something that cannot be read again by that name: a
// pipe, or one of this process's descriptors.
func IsStream(path string) bool {
	info, err := os.Stat(path)
	descriptor := path == "/dev/stdin" || strings.HasPrefix(path, "/dev/fd/") || strings.HasPrefix(path, "/proc/self/fd/")
	return err == nil && (descriptor || info.Mode()&fs.ModeNamedPipe != 0)
}

// streams holds, by path, what this process has read from each pipe. A second read would find
// the pipe empty, and a cloud's SDK would then go on to the next account in its chain.
var streams struct {
	sync.Mutex
	byPath map[string]stream
}

type stream struct {
	info fs.FileInfo
	read func() ([]byte, error)
}

// ReadAny is Read for a path that may lead to a pipe. A pipe is read once in a process, and later calls get the same content.
func ReadAny(ctx context.Context, path string) ([]byte, error) {
	info, err := os.Stat(path)
	if err != nil || !IsStream(path) {
		return Read(path)
	}
	streams.Lock()
	s, known := streams.byPath[path]
	if !known || !os.SameFile(s.info, info) {
		s = stream{info, sync.OnceValues(func() ([]byte, error) { return readStream(context.WithoutCancel(ctx), path) })}
		if streams.byPath == nil {
			streams.byPath = map[string]stream{}
		}
		streams.byPath[path] = s
	}
	streams.Unlock()
	data, err := retry.Within(ctx, s.read)
	if err == nil {
		return data, nil
	}
	if !errors.Is(err, context.Canceled) {
		err = errors.New(err.Error()) // a timeout would pass for the network's
	}
	return nil, &fs.PathError{Op: "cannot read the pipe", Path: path, Err: err}
}

// readStream has a deadline for opening too, since that waits until the pipe has a writer.
func readStream(ctx context.Context, path string) ([]byte, error) {
	opening, cancel := context.WithTimeoutCause(ctx, streamTimeout, fmt.Errorf("nothing wrote to it within %s", streamTimeout))
	defer cancel()
	file, err := retry.Within(opening, func() (*os.File, error) { return os.Open(path) })
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return text.ReadAll(ctx, file, MaxSize, streamTimeout)
}
