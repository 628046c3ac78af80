package fsutil

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/kubemint/kubemint/internal/retry"
)

const kubectlLockWait = 5 * time.Second

// EditKubeconfig replaces a user's file with what change makes of it, under kubectl's lock. The file keeps
// its mode and any link to it, and a reader sees the old content or the new. A read-only file is an error.
func EditKubeconfig(ctx context.Context, path string, change func(old []byte) ([]byte, error)) error {
	unlock, err := lockAsKubectl(ctx, path)
	if err != nil {
		return err
	}
	defer unlock()
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	info, err := os.Stat(target)
	if err != nil {
		return err
	}
	if info.Mode().Perm()&0o200 == 0 {
		return fmt.Errorf("%s is read-only", target)
	}
	old, err := Read(target)
	if err != nil {
		return err
	}
	// Made first, so that change is not called where its result could not be kept.
	tmp, err := createTemp(target)
	if err != nil {
		return err
	}
	defer os.Remove(tmp.Name())
	defer tmp.Close()
	data, err := change(old)
	if err != nil || bytes.Equal(data, old) {
		return err
	}
	if err := tmp.Chmod(info.Mode().Perm()); err != nil {
		return err
	}
	return replace(target, tmp, data)
}

// lockAsKubectl takes the lock that is a file's mere existence.
func lockAsKubectl(ctx context.Context, path string) (unlock func(), err error) {
	ctx, cancel := context.WithTimeout(ctx, kubectlLockWait)
	defer cancel()
	lock := path + ".lock"
	taken := func(err error) bool { return errors.Is(err, fs.ErrExist) }
	err = retry.Do(ctx, taken, func() error {
		file, err := os.OpenFile(lock, os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		return file.Close()
	})
	if taken(err) {
		return nil, fmt.Errorf("kubectl's lock %s is taken; if no kubectl is running, remove it", lock)
	}
	return func() { _ = os.Remove(lock) }, err
}
