package store

import (
	"bytes"
	"crypto/sha256"
	"os"
	"path/filepath"
	"strings"
)

// Beside a credential lies a table of who got it last. Its size is fixed, so
// it needs no lock and no pruning; a mark that is overwritten only delays a renewal.
const (
	servedSuffix = "served1" // the digit is the format's version
	markSize     = 16
)

func (s Store) servedFile(id string) string {
	return filepath.Join(s.dir, string(Credentials), id+"."+servedSuffix)
}

// MarkIssued notes that a caller gets a credential, and reports whether it already had.
func (s Store) MarkIssued(id, caller string, credential ...string) (again bool) {
	if _, err := s.path(Credentials, id); err != nil {
		return false
	}
	if info, err := os.Lstat(s.servedFile(id)); err == nil && !info.Mode().IsRegular() {
		return false
	}
	table, err := os.OpenFile(s.servedFile(id), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return false
	}
	defer table.Close()
	slot, mark := sha256.Sum256([]byte(caller)), sha256.Sum256([]byte(caller+strings.Join(credential, "\x00")))
	old, offset := make([]byte, markSize), int64(slot[0])*markSize
	if _, err := table.ReadAt(old, offset); err == nil && bytes.Equal(old, mark[:markSize]) {
		return true
	}
	_, _ = table.WriteAt(mark[:markSize], offset)
	return false
}
