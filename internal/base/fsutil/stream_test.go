//go:build unix

package fsutil_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/kubemint/kubemint/internal/base/fsutil"
	"github.com/kubemint/kubemint/internal/testutil"
)

func TestWaitingForAPipesWriterCanBeStopped(t *testing.T) {
	path := filepath.Join(t.TempDir(), "pipe")
	testutil.Check(t, syscall.Mkfifo(path, 0o600))
	ctx, cancel := context.WithCancel(t.Context())
	time.AfterFunc(10*time.Millisecond, cancel)
	if _, err := fsutil.ReadAny(ctx, path); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestAPipeIsReadOnceAndGivesItsContentAgain(t *testing.T) {
	path := filepath.Join(t.TempDir(), "pipe")
	testutil.Check(t, syscall.Mkfifo(path, 0o600))
	go func() { _ = os.WriteFile(path, []byte("content"), 0o600) }()
	for range 2 {
		if got := string(testutil.Must(fsutil.ReadAny(t.Context(), path))(t)); got != "content" {
			t.Errorf("got %q", got)
		}
	}
}

func TestEditKubeconfigKeepsTheLinkAndTheModeAndHoldsKubectlsLock(t *testing.T) {
	dir := t.TempDir()
	target, link := testutil.WriteFile(t, filepath.Join(dir, "target"), "old"), filepath.Join(dir, "config")
	testutil.Check(t, errors.Join(os.Chmod(target, 0o640), os.Symlink("target", link)))
	testutil.Check(t, fsutil.EditKubeconfig(t.Context(), link, func(old []byte) ([]byte, error) {
		_, err := os.Stat(link + ".lock")
		return append(old, " and new"...), err
	}))
	text, mode := testutil.Must(fsutil.ReadText(target))(t), testutil.Must(os.Stat(target))(t).Mode()
	if files, _ := os.ReadDir(dir); text != "old and new" || mode != 0o640 || len(files) != 2 {
		t.Errorf("got %q with mode %v, among %v", text, mode, files)
	}
}
