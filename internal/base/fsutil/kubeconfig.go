package fsutil

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/kubemint/kubemint/internal/base/retry"
)

const kubectlLockWait = 5 * time.Second

// EditKubeconfig is Edit under kubectl's lock.
func EditKubeconfig(ctx context.Context, path string, change func(old []byte) ([]byte, error)) error {
	unlock, err := lockAsKubectl(ctx, path)
	if err != nil {
		return err
	}
	defer unlock()
	return Edit(path, change)
}

// Edit replaces a user's file with what change makes of it. The file keeps its mode, owner, group
// and links. A reader sees the old content or the new, unless no new file can stand in for the old
// one: then it is written in place, as kubectl always does. A read-only file is an error.
func Edit(path string, change func(old []byte) ([]byte, error)) error {
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	old, err := Read(target)
	if err != nil {
		return err
	}
	// These two come first, so that change is not called where its result could not be kept.
	info, err := statWritable(target)
	if err != nil {
		return err
	}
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
	if checkSole(info) == nil && copyGroup(tmp, info) == nil && tmp.Chmod(info.Mode().Perm()) == nil {
		err = replace(target, tmp, data)
		if !errors.Is(err, syscall.EBUSY) { // which means that the file is mounted by itself, as in a container
			return err
		}
	}
	return os.WriteFile(target, data, 0o600)
}

// CheckReplaceable fails if EditKubeconfig would refuse the file, or is sure to write it in place.
func CheckReplaceable(path string) error {
	info, err := statWritable(path)
	if err != nil {
		return err
	}
	return checkSole(info)
}

func statWritable(path string) (fs.FileInfo, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if info.Mode().Perm()&0o200 == 0 { // root could open it all the same
		return nil, errors.New("it is read-only")
	}
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return nil, err
	}
	return info, file.Close()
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
