package store

import (
	"os"
	"path/filepath"
)

// An empty file beside a credential's place says that the last mint was not stored.
// It needs no space, so it can be made on a full disk.
const unsharedSuffix = "unshared1" // the digit is the format's version

func (s Store) unsharedFile(id string) string {
	return filepath.Join(s.dir, string(Credentials), id+"."+unsharedSuffix)
}

// MarkUnshared notes whether the last mint for an entry left nothing that others could use.
func (s Store) MarkUnshared(id string, unshared bool) {
	if !unshared {
		_ = os.Remove(s.unsharedFile(id))
		return
	}
	if mark, err := os.OpenFile(s.unsharedFile(id), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		_ = mark.Close()
	}
}

// Unshared returns what MarkUnshared last noted.
func (s Store) Unshared(id string) bool {
	_, err := os.Lstat(s.unsharedFile(id))
	return err == nil
}
