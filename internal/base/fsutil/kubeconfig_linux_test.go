package fsutil_test

import (
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"

	"github.com/kubemint/kubemint/internal/base/fsutil"
	"github.com/kubemint/kubemint/internal/testutil"
)

func renew([]byte) ([]byte, error) { return []byte("new"), nil }

func TestEditKubeconfigKeepsHardLinks(t *testing.T) {
	path := testutil.WriteFile(t, filepath.Join(t.TempDir(), "config"), "the old")
	testutil.Check(t, os.Link(path, path+"2"))
	testutil.Check(t, fsutil.EditKubeconfig(t.Context(), path, renew))
	if text := testutil.Must(fsutil.ReadText(path + "2"))(t); text != "new" {
		t.Errorf("the other name has %q", text)
	}
}

func TestEditKubeconfigKeepsTheOwnerAndTheGroup(t *testing.T) {
	for _, owner := range []int{os.Geteuid(), 4001} {
		path := testutil.WriteFile(t, filepath.Join(t.TempDir(), "config"), "the old")
		if err := os.Chown(path, owner, 4002); err != nil {
			t.Skip("this takes root:", err)
		}
		testutil.Check(t, fsutil.EditKubeconfig(t.Context(), path, renew))
		var stat syscall.Stat_t
		testutil.Check(t, syscall.Stat(path, &stat))
		if int(stat.Uid) != owner || stat.Gid != 4002 || stat.Size != 3 {
			t.Errorf("it belongs to %d:%d, and has %d bytes", stat.Uid, stat.Gid, stat.Size)
		}
	}
}

func TestEditKubeconfigWritesAFileThatIsMountedByItself(t *testing.T) {
	path := testutil.WriteFile(t, filepath.Join(t.TempDir(), "config"), "the old")
	runtime.LockOSThread() // never unlocked, so that the thread and its mounts end with the test
	if err := syscall.Unshare(syscall.CLONE_NEWNS); err != nil {
		t.Skip("this takes root:", err)
	}
	testutil.Check(t, syscall.Mount("", "/", "", syscall.MS_REC|syscall.MS_PRIVATE, ""))
	testutil.Check(t, syscall.Mount(path, path, "", syscall.MS_BIND, ""))
	defer func() { testutil.Check(t, syscall.Unmount(path, 0)) }()
	testutil.Check(t, fsutil.EditKubeconfig(t.Context(), path, renew))
	if text := testutil.Must(fsutil.ReadText(path))(t); text != "new" {
		t.Errorf("got %q", text)
	}
}
