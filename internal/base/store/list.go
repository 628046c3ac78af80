package store

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// secretLife is how long an inline secret or a sign-in outlives its last use.
const secretLife = 30 * 24 * time.Hour

// An Entry describes what a file holds without revealing it.
type Entry struct {
	Kind    Kind      `json:"kind"`
	ID      string    `json:"id"`
	Label   string    `json:"label"`
	Expires time.Time `json:"expires,omitzero"` // for a secret, when it is pruned unless used
	Storage string    `json:"storage"`          // encrypted, plain or unreadable
	// Run, if set, names the only run that the entry serves. It goes once that has ended.
	Run string `json:"run,omitempty"`

	newer bool // in a later release's format
}

// List returns the entries of the given kinds. Files that the store did not
// name are passed over, so Clear never removes them.
func (s Store) List(kinds ...Kind) ([]Entry, error) {
	entries := []Entry{}
	for _, kind := range kinds {
		files, err := s.files(kind)
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			if id, ok := strings.CutSuffix(file.Name(), ".json"); ok && validID(id) {
				entries = append(entries, s.describe(Entry{Kind: kind, ID: id}))
			}
		}
	}
	return entries, nil
}

// ListBackups describes the backups as entries that never expire, each with its path as its label.
func (s Store) ListBackups() (entries []Entry, err error) {
	files, err := s.files(Backups)
	for _, file := range files {
		if name, ok := strings.CutSuffix(file.Name(), ".json"); ok {
			e := Entry{Kind: Backups, ID: name, Storage: "plain"}
			e.Label = s.file(e)
			entries = append(entries, e)
		}
	}
	return entries, err
}

func (s Store) files(kind Kind) ([]os.DirEntry, error) {
	dir := filepath.Join(s.dir, string(kind))
	if err := s.trusted(dir); err != nil {
		return nil, err
	}
	files, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return files, err
}

func (s Store) file(e Entry) string { return filepath.Join(s.dir, string(e.Kind), e.ID+".json") }

func (s Store) describe(entry Entry) Entry {
	e, err := readEnvelope(s.file(entry))
	entry.Label, entry.Expires, entry.Run, entry.newer = e.Label, e.Expires, e.Run, e.Version > formatVersion
	switch {
	case err != nil:
		entry.Storage = "unreadable"
	case e.Key != "":
		entry.Storage = "encrypted"
	default:
		entry.Storage = "plain"
	}
	if info, err := os.Stat(s.file(entry)); err == nil && entry.Expires.IsZero() {
		entry.Expires = info.ModTime().Add(secretLife).UTC().Truncate(time.Second)
	}
	return entry
}

// Clear removes the entries of the given kinds and returns their number. It
// also gives a keyring that failed another chance.
func (s Store) Clear(kinds ...Kind) (int, error) {
	entries, err := s.List(kinds...)
	if err != nil {
		return 0, err
	}
	_ = os.Remove(s.failureMark())
	schemas, _ := s.files(SchemaFolder)
	for _, file := range schemas {
		_ = os.Remove(filepath.Join(s.dir, SchemaFolder, file.Name()))
	}
	return len(entries), s.removeAll(entries)
}

// EndRun removes the credentials that serve only this run.
func (s Store) EndRun(run string) {
	entries, _ := s.List(Credentials) // what stays is pruned later
	_ = s.removeAll(slices.DeleteFunc(entries, func(e Entry) bool { return e.Run != run }))
}

func (s Store) removeAll(entries []Entry) error {
	var errs []error
	for _, e := range entries {
		if err := os.Remove(s.file(e)); !errors.Is(err, fs.ErrNotExist) {
			errs = append(errs, err)
		}
		if e.Kind == Credentials {
			_ = os.Remove(s.servedFile(e.ID))
		}
	}
	return errors.Join(errs...)
}
