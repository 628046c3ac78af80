package fsutil

import (
	"context"
	"os"
	"time"

	"github.com/gofrs/flock"
)

const lockPoll = 15 * time.Millisecond

// Lock takes an exclusive lock on path, waiting until ctx ends. The system
// frees the lock of a killed holder.
func Lock(ctx context.Context, path string) (unlock func(), err error) {
	if err := refuseLink(path); err != nil {
		return nil, err
	}
	for {
		lock := flock.New(path)
		if _, err := lock.TryLockContext(ctx, lockPoll); err != nil {
			return nil, err
		}
		held, err := lock.Stat()
		if err != nil {
			_ = lock.Close()
			return nil, err
		}
		// Holders remove the file, so that none pile up. A lock on a removed
		// file guards nothing: start again.
		if named, err := os.Stat(path); err == nil && os.SameFile(held, named) {
			return func() {
				_ = os.Remove(path)
				_ = lock.Close()
			}, nil
		}
		_ = lock.Close()
	}
}
