package fsutil

import (
	"cmp"
	"context"
	"errors"
	"os"
	"runtime"
	"time"

	"github.com/gofrs/flock"
)

const lockPoll = 15 * time.Millisecond

// Lock takes an exclusive lock on path, waiting until ctx ends. The system
// frees the lock of a killed holder.
func Lock(ctx context.Context, path string) (unlock func(), err error) {
	return acquire(path, func(lock *flock.Flock) (bool, error) { return lock.TryLockContext(ctx, lockPoll) })
}

// RemoveUnheldLock removes a lock's file, unless somebody holds it. It does not wait.
func RemoveUnheldLock(path string) {
	if unlock, err := acquire(path, (*flock.Flock).TryLock); err == nil {
		unlock()
	}
}

var errHeld = errors.New("the lock is held")

func acquire(path string, take func(*flock.Flock) (bool, error)) (unlock func(), err error) {
	if err := refuseLink(path); err != nil {
		return nil, err
	}
	for {
		lock := flock.New(path)
		if taken, err := take(lock); !taken {
			return nil, cmp.Or(err, errHeld)
		}
		held, err := lock.Stat()
		if err != nil {
			_ = lock.Close()
			return nil, err
		}
		// Holders remove the file, so that none pile up. A lock on a removed
		// file guards nothing: start again.
		if named, err := os.Stat(path); err == nil && os.SameFile(held, named) {
			return func() { release(lock) }, nil
		}
		_ = lock.Close()
	}
}

func release(lock *flock.Flock) {
	// Windows removes no file that is open, so there it goes afterwards, unless a waiter has it.
	if runtime.GOOS == "windows" {
		_ = lock.Close()
	}
	_ = os.Remove(lock.Path())
	_ = lock.Close()
}
