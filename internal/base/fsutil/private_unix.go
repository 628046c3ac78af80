//go:build unix

package fsutil

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"syscall"
)

const hasModes = true

func checkOwner(dir string, info fs.FileInfo) error {
	if stat, ok := info.Sys().(*syscall.Stat_t); ok && int(stat.Uid) != os.Geteuid() {
		return fmt.Errorf("%s belongs to another user", dir)
	}
	return nil
}

// othersCanWrite makes an exception for a user's private group, which is why
// some systems have umask 002. Root's group is often shared.
func othersCanWrite(info fs.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	if mode := info.Mode().Perm() & 0o022; mode != 0o020 || !ok || stat.Uid == 0 {
		return mode != 0
	}
	owner, err := user.LookupId(fmt.Sprint(stat.Uid))
	if err != nil || owner.Gid != fmt.Sprint(stat.Gid) {
		return true
	}
	group, err := user.LookupGroupId(owner.Gid)
	return err != nil || group.Name != owner.Username
}

// checkSole fails if a new file of ours in this one's place would lose its other names or its owner.
func checkSole(info fs.FileInfo) error {
	if stat, ok := info.Sys().(*syscall.Stat_t); ok && stat.Nlink > 1 {
		return errors.New("it has hard links, which replacing it would break; make them symbolic links")
	}
	return checkOwner("it", info)
}

func copyGroup(to *os.File, from fs.FileInfo) error {
	stat, ok := from.Sys().(*syscall.Stat_t)
	if !ok {
		return nil
	}
	return to.Chown(-1, int(stat.Gid))
}
