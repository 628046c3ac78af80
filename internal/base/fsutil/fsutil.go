// Package fsutil reads, writes and locks files that hold or guard secrets.
package fsutil

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/rogpeppe/go-internal/robustio"

	"github.com/kubemint/kubemint/internal/base/text"
)

// MaxSize leaves room for a kubeconfig of 10,000 contexts with their certificates.
const MaxSize = 64 << 20

// Read returns a regular file's content. A pipe or device is refused, since
// reading one can block for ever and cannot be repeated.
func Read(path string) ([]byte, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, &fs.PathError{Op: "read", Path: path, Err: errors.New("not a regular file")}
	case info.Size() > MaxSize:
		return nil, &fs.PathError{Op: "read", Path: path, Err: fmt.Errorf("larger than %d MiB", MaxSize>>20)}
	}
	return robustio.ReadFile(path)
}

// ReadText is Read for files that people save, in whichever encoding.
func ReadText(path string) (string, error) {
	data, err := Read(path)
	return text.Decode(data), err
}

// Write replaces path with a mode 0600 file. A reader sees the old content or
// the new, never a part.
func Write(path string, data []byte) error {
	tmp, err := createTemp(path)
	if err != nil {
		return err
	}
	defer os.Remove(tmp.Name())
	return replace(path, tmp, data)
}

func createTemp(path string) (*os.File, error) {
	return os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".tmp*")
}

func replace(path string, tmp *os.File, data []byte) error {
	_, err := tmp.Write(data)
	if err = errors.Join(err, tmp.Sync(), tmp.Close()); err != nil {
		return err
	}
	// Windows refuses for as long as another process has the old file open.
	return robustio.Rename(tmp.Name(), path)
}

// Same reports whether two paths lead to one file.
func Same(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}
