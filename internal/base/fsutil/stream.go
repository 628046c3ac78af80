package fsutil

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/kubemint/kubemint/internal/base/retry"
	"github.com/kubemint/kubemint/internal/base/text"
)

// streamTimeout leaves time to type a passphrase for the command that writes to a pipe.
const streamTimeout = time.Minute

// IsStream reports whether path leads to something that cannot be read again by that name: a
// pipe, or one of this process's descriptors.
func IsStream(path string) bool {
	info, err := os.Stat(path)
	descriptor := path == "/dev/stdin" || strings.HasPrefix(path, "/dev/fd/") || strings.HasPrefix(path, "/proc/self/fd/")
	return err == nil && (descriptor || info.Mode()&fs.ModeNamedPipe != 0)
}

// ReadStream is Read for a path that may be a pipe. Even opening one waits, until it has a writer.
func ReadStream(ctx context.Context, path string) ([]byte, error) {
	opening, cancel := context.WithTimeoutCause(ctx, streamTimeout, fmt.Errorf("nothing wrote to it within %s", streamTimeout))
	defer cancel()
	file, err := retry.Within(opening, func() (*os.File, error) { return os.Open(path) })
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return text.ReadAll(ctx, file, MaxSize, streamTimeout)
}
