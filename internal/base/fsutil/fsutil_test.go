package fsutil_test

import (
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kubemint/kubemint/internal/base/fsutil"
)

func TestReadTextTakesWhatWindowsSaves(t *testing.T) {
	for _, saved := range []string{"né", "\ufeffné", "\xff\xfen\x00\xe9\x00"} {
		path := filepath.Join(t.TempDir(), "file")
		if err := fsutil.Write(path, []byte(saved)); err != nil {
			t.Fatal(err)
		}
		if got, err := fsutil.ReadText(path); got != "né" || err != nil {
			t.Errorf("%q: got %q, %v", saved, got, err)
		}
	}
	if _, err := fsutil.Read(t.TempDir()); err == nil {
		t.Error("a folder was read")
	}
}

func TestLockExcludesThoughItsFileComesAndGoes(t *testing.T) {
	dir := t.TempDir()
	var holders atomic.Int32
	var all sync.WaitGroup
	for range 8 {
		all.Go(func() {
			for range 200 {
				unlock, err := fsutil.Lock(t.Context(), filepath.Join(dir, "lock"))
				if err != nil {
					t.Error(err)
					return
				}
				if holders.Add(1) > 1 {
					t.Error("two holders at once")
				}
				time.Sleep(10 * time.Microsecond)
				holders.Add(-1)
				unlock()
			}
		})
	}
	all.Wait()
}

func TestBorrowLeavesAFileThatWasThere(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "file")
	if err := fsutil.Keep(t.Context(), path, nil); err != nil {
		t.Fatal(err)
	}
	var loans fsutil.TempFiles
	if err := loans.Create(t.Context(), path, nil); err != nil {
		t.Fatal(err)
	}
	loans.Remove()
	if files, _ := os.ReadDir(dir); len(files) != 1 || files[0].Name() != "file" {
		t.Errorf("left %v", files)
	}
}
