package store

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubemint/kubemint/internal/base/fsutil"
	"github.com/kubemint/kubemint/internal/base/text"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, mode string) Store {
	s, err := Open(t.TempDir(), mode)
	check(t, err)
	return s
}

func secret(name string) Entry { return Entry{Kind: Secrets, ID: text.Digest(name), Label: name} }

// The files are as format 1 wrote them, in another folder, with a key of zeros.
func TestFormat1SecretsOpen(t *testing.T) {
	s := open(t, File)
	check(t, os.CopyFS(s.dir, os.DirFS("testdata/format1")))
	e, err := readEnvelope(s.file(secret("encrypted")))
	check(t, err)
	knownKeys.Store(e.Key, make([]byte, keySize))
	for _, name := range []string{"plain", "encrypted"} {
		if got, err := s.Get(t.Context(), Secrets, secret(name).ID); err != nil || string(got) != `{"token":"example"}` {
			t.Errorf("%s: got %s, %v", name, got, err)
		}
	}
}

func TestNoChangeToAFileYieldsOtherContent(t *testing.T) {
	for _, mode := range []string{File, Keyring} {
		s, e, other := open(t, mode), secret("alice"), secret("bob")
		knownKeys.Store(s.item(), make([]byte, keySize))
		check(t, s.Put(t.Context(), e, []byte("alice's token")))
		good, err := os.ReadFile(s.file(e))
		check(t, err)
		for i := range good {
			bad := bytes.Clone(good)
			bad[i] ^= 1
			if envelope := string(bad); mode == Keyring && !strings.Contains(envelope, s.item()) {
				continue // that would ask this machine's keyring for another item
			}
			check(t, os.WriteFile(s.file(e), bad, 0o600))
			if got, err := s.Get(t.Context(), e.Kind, e.ID); err == nil && string(got) != "alice's token" {
				t.Fatalf("%s: a flip in byte %d gave %q", mode, i, got)
			}
		}
		check(t, os.WriteFile(s.file(other), good, 0o600))
		if _, err := s.Get(t.Context(), other.Kind, other.ID); !errors.Is(err, errDamaged) {
			t.Errorf("%s: a renamed entry gave %v", mode, err)
		}
		check(t, os.WriteFile(s.file(e), []byte(`{"version": 2, "data": 7}`), 0o600))
		if _, err := s.Get(t.Context(), e.Kind, e.ID); err == nil || !strings.Contains(err.Error(), "newer kubemint") {
			t.Errorf("%s: a later format gave %v", mode, err)
		}
	}
}

func TestPruningAndClearingTakeOnlyWhatTheyShould(t *testing.T) {
	s := open(t, File)
	used, unused := secret("used"), secret("unused")
	live := Entry{Kind: Credentials, ID: text.Digest("live"), Expires: time.Now().Add(time.Hour)}
	expired := Entry{Kind: Credentials, ID: text.Digest("expired"), Expires: time.Now().Add(-time.Second)}
	for _, e := range []Entry{used, unused, live, expired} {
		check(t, s.Put(t.Context(), e, []byte("content")))
	}
	foreign := filepath.Join(s.dir, string(Credentials), "notes.json")
	check(t, os.WriteFile(foreign, nil, 0o600))
	for _, path := range []string{s.file(used), s.file(unused), foreign} {
		check(t, os.Chtimes(path, time.Time{}, time.Now().Add(-31*24*time.Hour)))
	}
	_, err := s.Get(t.Context(), Secrets, used.ID)
	check(t, err)

	expect := func(want map[string]bool) {
		t.Helper()
		for path, kept := range want {
			if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) == kept {
				t.Errorf("%s: kept should be %v", path, kept)
			}
		}
	}
	check(t, s.Put(t.Context(), secret("another"), nil))
	expect(map[string]bool{s.file(used): true, s.file(unused): false, s.file(live): true, s.file(expired): false, foreign: true})
	_, err = s.Clear(Credentials)
	check(t, err)
	expect(map[string]bool{s.file(used): true, s.file(live): false, foreign: true})
}

func TestAClockThatJumpsPrunesNoSecret(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, kept := open(t, File), secret("kept")
		write := func(e Entry) {
			check(t, s.Put(t.Context(), e, nil))
			check(t, os.Chtimes(s.file(e), time.Time{}, time.Now())) // the file system does not follow the test's clock
		}
		writeHourly := func(hours int) bool {
			for range hours {
				write(secret("another"))
				time.Sleep(time.Hour)
			}
			_, err := os.Stat(s.file(kept))
			return err == nil
		}
		write(kept)
		time.Sleep(10 * 365 * 24 * time.Hour)
		if !writeHourly(24) {
			t.Error("a day on the wrong clock cost a secret")
		}
		if writeHourly(1) {
			t.Error("an unused secret is never pruned")
		}
	})
}

func TestWhatAKilledProcessLeftIsPruned(t *testing.T) {
	s, id := open(t, File), text.Digest("gone")
	dir, err := s.Folder(string(Credentials))
	check(t, err)
	held := text.Digest("in use") + ".json.lock"
	unlock, err := fsutil.Lock(t.Context(), filepath.Join(dir, held))
	check(t, err)
	defer unlock()
	kept := map[string]bool{"." + id + ".json.tmp1": false, id + ".json.lock": false, id + ".served1": false, id + ".mine": true,
		".mine.json.tmp1": true, held: true}
	for name := range kept {
		check(t, os.WriteFile(filepath.Join(dir, name), nil, 0o600))
		check(t, os.Chtimes(filepath.Join(dir, name), time.Time{}, time.Now().Add(-2*abandoned)))
	}
	kept["."+id+".json.tmp2"] = true // still being written
	check(t, os.WriteFile(filepath.Join(dir, "."+id+".json.tmp2"), nil, 0o600))
	check(t, s.Put(t.Context(), secret("any"), nil))
	for name, want := range kept {
		if _, err := os.Stat(filepath.Join(dir, name)); (err == nil) != want {
			t.Errorf("%s: kept should be %v", name, want)
		}
	}
}

// No file that was not sealed under this name yields content.
func FuzzEntry(f *testing.F) {
	f.Add([]byte(`{"version": 1, "sum": "", "data": "AAAA"}`))
	f.Add([]byte(`{"version": 2, "expires": 1}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		s, e := open(t, File), Entry{Kind: Credentials, ID: text.Digest("fuzz")}
		check(t, s.Put(t.Context(), e, nil))
		check(t, os.WriteFile(s.file(e), data, 0o600))
		if content, err := s.Get(t.Context(), e.Kind, e.ID); err == nil {
			t.Errorf("got %q", content)
		}
	})
}
