package fsutil

import (
	"fmt"
	"io/fs"
	"os"

	"github.com/kubemint/kubemint/internal/base/diagnose"
)

// PrivateDir makes sure that dir exists and that only this user can enter it.
func PrivateDir(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	info, err := ownDir(dir)
	if err == nil && hasModes && info.Mode().Perm()&0o077 != 0 {
		return os.Chmod(dir, 0o700)
	}
	return err
}

// Trusted returns an error if someone else may have put something into dir.
func Trusted(dir string) error {
	info, err := ownDir(dir)
	if err == nil && othersCanWrite(info) {
		return diagnose.Failure("others can write to %s, so it is not used", dir).
			Fix("Check what is in it and run `%s`, or use a new folder below it.", diagnose.Command("chmod", "go-w", dir))
	}
	return err
}

// RevokeGroupWrite takes that right away from a folder of this user's. A pod's fsGroup
// grants it anew at each start. What the group may have written meanwhile, ReadOwn refuses.
func RevokeGroupWrite(dir string) {
	info, err := ownDir(dir)
	// A folder that everyone can write, such as /tmp, is meant to be so.
	if err == nil && othersCanWrite(info) && info.Mode()&(fs.ModeSticky|0o002) == 0 {
		_ = os.Chmod(dir, info.Mode()&^0o020)
	}
}

func ownDir(dir string) (fs.FileInfo, error) {
	info, err := os.Lstat(dir)
	switch {
	case err != nil:
		return nil, err
	case info.Mode()&fs.ModeSymlink != 0:
		return nil, errLink(dir)
	case !info.IsDir():
		return nil, fmt.Errorf("%s is not a folder", dir)
	}
	return info, checkOwner(dir, info)
}

func errLink(path string) error {
	return diagnose.Failure("%s is a link, so it is not used", path).Fix("kubemint makes no links: find out who did, and remove it.")
}

// refuseLink is for a path that only kubemint should have made.
func refuseLink(path string) error {
	if info, err := os.Lstat(path); err == nil && info.Mode()&fs.ModeSymlink != 0 {
		return errLink(path)
	}
	return nil
}

// ReadOwn is Read for a file that kubemint wrote. It follows no link, and refuses
// a file that another user could have written.
func ReadOwn(path string) ([]byte, error) {
	info, err := os.Lstat(path)
	switch {
	case err != nil:
		return nil, err
	case info.Mode()&fs.ModeSymlink != 0:
		return nil, errLink(path)
	case checkOwner(path, info) != nil || othersCanWrite(info):
		return nil, fmt.Errorf("others could have written %s, so it is not used", path)
	}
	return Read(path)
}
