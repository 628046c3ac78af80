package breakglass

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"github.com/kubemint/kubemint/internal/app/breakglass/resource"
	"github.com/kubemint/kubemint/internal/app/breakglass/stack"
	"github.com/kubemint/kubemint/internal/app/breakglass/tfstate"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/fsutil"
	"github.com/kubemint/kubemint/internal/base/store"
	"github.com/kubemint/kubemint/internal/base/text"
	"github.com/kubemint/kubemint/internal/cluster/access"
)

// A workDir is this machine's folder for one object. Its path is fixed, so that
// the next command finds what a killed one has left.
type workDir struct {
	dir, backups, secrets string
	lock                  *flock.Flock
	// journal is the last lease that was taken from here and not given back.
	journal *lease
}

func openWorkDir(a *access.Access, ref resource.Ref) (*workDir, error) {
	st := a.Store()
	backups, backupsErr := st.Folder(string(store.Backups))
	dir, dirErr := st.Folder(filepath.Join("break-glass", text.Digest(a.Cluster.Server, ref.Namespace, ref.Name)[:16]))
	if err := cmp.Or(backupsErr, dirErr); err != nil {
		return nil, diagnose.Failure("cannot make a private folder: %w", err).Fix("Set KUBEMINT_CACHE_DIR to a folder you can write.")
	}
	secrets := filepath.Join(st.Dir(), string(store.Secrets))
	return &workDir{dir: dir, backups: backups, secrets: secrets, lock: flock.New(filepath.Join(dir, "lock"))}, nil
}

// acquire locks the folder until it is closed, and reads the journal.
func (d *workDir) acquire() error {
	locked, err := d.lock.TryLock()
	if err != nil {
		return err
	}
	if !locked {
		return diagnose.Failure("another break-glass for this object is still running on this machine").
			Fix("Leave its shell, or end it. It then cleans up by itself.")
	}
	data, err := fsutil.ReadOwn(d.journalPath())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil {
		d.journal, err = parseLease(string(data))
	}
	if err != nil {
		return diagnose.Failure("%s %w", d.journalPath(), err).Fix("Upgrade kubemint. Or save what you need from that folder, and remove it.")
	}
	return nil
}

func (d *workDir) close() { _ = d.lock.Close() }

func (d *workDir) journalPath() string { return filepath.Join(d.dir, "journal.json") }

// path returns a path in the folder that holds the secrets.
func (d *workDir) path(parts ...string) string {
	return filepath.Join(d.dir, "work", filepath.Join(parts...))
}

func (d *workDir) backupPath(ref resource.Ref, l lease) string {
	name := fmt.Sprintf("%s_%.100s_%s_%.6s.json", ref.Namespace, ref.Name, l.Since.Format("20060102T150405Z"), l.ID)
	return filepath.Join(d.backups, name)
}

func unsavedPath(l *lease) string { return strings.TrimSuffix(l.Backup, ".json") + "_unsaved.json" }

func (d *workDir) owns(l *lease) bool { return d.journal != nil && d.journal.ID == l.ID }

func (d *workDir) writeJournal(l lease) error {
	d.journal = &l
	return fsutil.Write(d.journalPath(), []byte(l.encode()))
}

func (d *workDir) clearJournal() {
	d.journal = nil
	_ = os.Remove(d.journalPath())
}

// backUpUnsaved turns a state that an engine could not store into a backup, and
// returns that file's path, if there is one.
func (d *workDir) backUpUnsaved() (string, error) {
	if d.journal == nil {
		return "", nil
	}
	path := d.path(sourceFolder, filepath.FromSlash(d.journal.Path), stack.UnsavedFile)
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
		return "", diagnose.Failure("cannot keep the state that the engine failed to store: %v", err).
			Fix("Move %s to a safe place.", path)
	}
	return unsavedPath(d.journal), nil
}

// wipe removes the folder that holds the secrets.
func (d *workDir) wipe() error {
	if os.RemoveAll(d.path()) == nil {
		return nil
	}
	// Some tools leave folders that nobody may write, as Go does its modules.
	_ = filepath.WalkDir(d.path(), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	return os.RemoveAll(d.path())
}
