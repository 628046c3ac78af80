package breakglass

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"github.com/kubemint/kubemint/internal/access"
	"github.com/kubemint/kubemint/internal/breakglass/resource"
	"github.com/kubemint/kubemint/internal/breakglass/stack"
	"github.com/kubemint/kubemint/internal/breakglass/tfstate"
	"github.com/kubemint/kubemint/internal/diagnose"
	"github.com/kubemint/kubemint/internal/digest"
	"github.com/kubemint/kubemint/internal/fsutil"
	"github.com/kubemint/kubemint/internal/store"
)

// A desk is this machine's folder for one object. Its place is fixed, so that
// the next command finds what a killed one has left.
type desk struct {
	dir, backups, secrets string
	lock                  *flock.Flock
	// journal is the last hold that was taken from here and not given back.
	journal *hold
}

func openDesk(a *access.Access, ref resource.Ref) (*desk, error) {
	st, err := store.ForEnv(a.Request().Env)
	if err != nil {
		return nil, err
	}
	d := &desk{secrets: filepath.Join(st.Dir(), string(store.Secrets))}
	if d.backups, err = st.Folder("backups"); err == nil {
		d.dir, err = st.Folder(filepath.Join("break-glass", digest.Of(a.Cluster.Server, ref.Namespace, ref.Name)[:16]))
	}
	if err != nil {
		return nil, diagnose.Failure("cannot make a private folder: %w", err).Fix("Set KUBEMINT_CACHE_DIR to a folder you can write.")
	}
	d.lock = flock.New(filepath.Join(d.dir, "lock"))
	return d, nil
}

// take makes the desk ours until the process ends, and reads the journal.
func (d *desk) take() error {
	switch taken, err := d.lock.TryLock(); {
	case err != nil:
		return err
	case !taken:
		return diagnose.Failure("another break-glass for this object is still running on this machine").Fix("Leave its shell, or end it. It then cleans up by itself.")
	}
	data, err := fsutil.ReadOwn(d.journalPath())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil {
		d.journal, err = parseHold(string(data))
	}
	if err != nil {
		return diagnose.Failure("%s %w", d.journalPath(), err).Fix("Upgrade kubemint. Or save what you need from that folder, and remove it.")
	}
	return nil
}

func (d *desk) close() { _ = d.lock.Close() }

func (d *desk) journalPath() string { return filepath.Join(d.dir, "journal.json") }

// work is a path in the folder that holds the secrets.
func (d *desk) work(parts ...string) string {
	return filepath.Join(d.dir, "work", filepath.Join(parts...))
}

func (d *desk) backupPath(ref resource.Ref, h hold) string {
	return filepath.Join(d.backups, fmt.Sprintf("%s_%.100s_%s_%.6s.json", ref.Namespace, ref.Name, h.Since.Format("20060102T150405Z"), h.ID))
}

func unsavedPath(h *hold) string { return strings.TrimSuffix(h.Backup, ".json") + "_unsaved.json" }

func (d *desk) wrote(h *hold) bool { return d.journal != nil && d.journal.ID == h.ID }

func (d *desk) record(h hold) error {
	d.journal = &h
	return fsutil.Write(d.journalPath(), []byte(h.encode()))
}

func (d *desk) forget() {
	d.journal = nil
	_ = os.Remove(d.journalPath())
}

// rescue turns a state that an engine could not store into a backup, and
// returns that file's path, if there is one.
func (d *desk) rescue() (string, error) {
	if d.journal == nil {
		return "", nil
	}
	path := d.work(sourceFolder, filepath.FromSlash(d.journal.Path), stack.UnsavedFile)
	text, err := tfstate.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	var b tfstate.Backup
	if err == nil {
		b, _, err = tfstate.LoadBackup(d.journal.Backup)
	}
	if err == nil {
		b.Taken, b.Data = now(), tfstate.Compress(text)
		err = b.Save(unsavedPath(d.journal))
	}
	if err != nil {
		return "", diagnose.Failure("cannot keep the state that the engine failed to store: %v", err).Fix("Move %s to a safe place.", path)
	}
	return unsavedPath(d.journal), nil
}

// wipe removes the folder that holds the secrets.
func (d *desk) wipe() error {
	if os.RemoveAll(d.work()) == nil {
		return nil
	}
	// Some tools leave folders that nobody may write, as Go does its modules.
	_ = filepath.WalkDir(d.work(), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	return os.RemoveAll(d.work())
}
