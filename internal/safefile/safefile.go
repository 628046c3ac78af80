// Package safefile reads, writes and locks files that hold or guard secrets.
package safefile

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"unicode/utf16"
)

const maxSize = 16 << 20

// Read returns a regular file's content. A pipe or device is refused, since
// reading one can block for ever and cannot be repeated.
func Read(path string) ([]byte, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, &fs.PathError{Op: "read", Path: path, Err: errors.New("not a regular file")}
	case info.Size() > maxSize:
		return nil, &fs.PathError{Op: "read", Path: path, Err: fmt.Errorf("larger than %d MiB", maxSize>>20)}
	}
	return os.ReadFile(path)
}

// ReadText is Read for files that people save: it drops a byte order mark and
// decodes the UTF-16 that Windows PowerShell writes.
func ReadText(path string) (string, error) {
	data, err := Read(path)
	if rest, ok := bytes.CutPrefix(data, []byte{0xff, 0xfe}); ok {
		units := make([]uint16, len(rest)/2)
		for i := range units {
			units[i] = uint16(rest[2*i]) | uint16(rest[2*i+1])<<8
		}
		return string(utf16.Decode(units)), nil
	}
	return string(bytes.TrimPrefix(data, []byte("\ufeff"))), err
}

// Write replaces path with a mode 0600 file. A reader sees the old content or
// the new, never a part.
func Write(path string, data []byte) error {
	tmp, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".tmp*")
	if err != nil {
		return err
	}
	defer os.Remove(tmp.Name())
	_, err = tmp.Write(data)
	if err = errors.Join(err, tmp.Sync(), tmp.Close()); err != nil {
		return err
	}
	return os.Rename(tmp.Name(), path)
}

// PrivateDir makes sure that dir exists and that only this user can enter it.
func PrivateDir(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return makePrivate(dir)
}
