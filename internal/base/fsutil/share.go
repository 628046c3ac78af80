package fsutil

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// Several processes may need the same file at the same path. Keep writes it to
// stay. Create writes it for as long as some borrower lives. Beside a borrowed
// file lie a mark that says so and a lock that all its borrowers share.

const (
	markSuffix = ".borrowed"
	shareWait  = 30 * time.Second
)

func beside(path, suffix string) string {
	return filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+suffix)
}

func guarded(ctx context.Context, path string, change func() error) error {
	if err := PrivateDir(filepath.Dir(path)); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, shareWait)
	defer cancel()
	unlock, err := Lock(ctx, beside(path, ".lock"))
	if err != nil {
		return fmt.Errorf("lock %s: %w", path, err)
	}
	defer unlock()
	return change()
}

// Keep writes a file that no borrower will remove.
func Keep(ctx context.Context, path string, data []byte) error {
	return guarded(ctx, path, func() error {
		_ = os.Remove(beside(path, markSuffix))
		return Write(path, data)
	})
}

// borrow writes a file that the last borrower's release removes, unless it was
// there before or someone has called Keep for it since.
func borrow(ctx context.Context, path string, data []byte) (release func(), err error) {
	mark, users := beside(path, markSuffix), flock.New(beside(path, ".users"))
	release = func() {
		_ = users.Close()
		giveBack(context.WithoutCancel(ctx), path)
	}
	Sweep(ctx, filepath.Dir(path))
	err = guarded(ctx, path, func() error {
		if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
			if err := os.WriteFile(mark, nil, 0o600); err != nil {
				return err
			}
		}
		if _, err := users.TryRLock(); err != nil {
			return err
		}
		return Write(path, data)
	})
	if err != nil {
		release()
		return nil, err
	}
	return release, nil
}

// giveBack removes a borrowed file if no borrower lives, and reports whether it did.
func giveBack(ctx context.Context, path string) (removed bool) {
	_ = guarded(ctx, path, func() error {
		users := flock.New(beside(path, ".users"))
		last, err := users.TryLock()
		_ = users.Close()
		if last && !lent(path) {
			_ = os.Remove(users.Path())
			if removed = os.Remove(beside(path, markSuffix)) == nil; removed {
				_ = os.Remove(path)
			}
		}
		return err
	})
	return removed
}

// Sweep removes the files in dir whose borrowers were killed, and reports whether there were any.
func Sweep(ctx context.Context, dir string) (found bool) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if name, marked := strings.CutSuffix(entry.Name(), markSuffix); marked && len(name) > 1 && name[0] == '.' {
			found = giveBack(ctx, filepath.Join(dir, name[1:])) || found
		}
	}
	return found
}
