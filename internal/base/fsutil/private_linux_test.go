package fsutil

import (
	"io/fs"
	"os"
	"syscall"
	"testing"
)

type folder struct {
	fs.FileInfo
	mode     fs.FileMode
	uid, gid uint32
}

func (f folder) Mode() fs.FileMode { return f.mode }
func (f folder) Sys() any          { return &syscall.Stat_t{Uid: f.uid, Gid: f.gid} }

// Debian and Fedora alike give the account 1 a private group, and nobody has the account 59999.
func TestWhoElseCanWrite(t *testing.T) {
	for f, want := range map[folder]bool{
		{mode: 0o755}: false, {mode: 0o775}: true, {mode: 0o757 | os.ModeSticky}: true,
		{mode: 0o775, uid: 1, gid: 1}: false, {mode: 0o777, uid: 1, gid: 1}: true,
		{mode: 0o775, uid: 1, gid: 2}: true, {mode: 0o775, uid: 59999, gid: 59999}: true,
	} {
		if othersCanWrite(f) != want {
			t.Errorf("%v of %d:%d should give %v", f.mode, f.uid, f.gid, want)
		}
	}
}
