package store

import (
	"context"
	"crypto/rand"
	"path/filepath"
	"time"

	"github.com/kubemint/kubemint/internal/base/fsutil"
	"github.com/kubemint/kubemint/internal/base/text"
)

// Name returns an entry's ID for a content that may be weak enough to guess. The ID rests on a random
// salt that never leaves the store, so whoever sees it elsewhere cannot test guesses against it.
// It is random if the store cannot be used, as nothing can then be stored under it.
func (s Store) Name(content string) string {
	salt, err := s.salt()
	if err != nil {
		return text.Digest(rand.Text())
	}
	return text.Digest(salt, content)
}

func (s Store) salt() (string, error) {
	if s.mode == None {
		return "", errOff
	}
	dir, err := s.Folder(".")
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, "salt1") // the digit is the format's version
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	unlock, err := fsutil.Lock(ctx, path+".lock")
	if err != nil {
		return "", err
	}
	defer unlock()
	if salt, err := fsutil.ReadOwn(path); err == nil && len(salt) > 0 {
		return string(salt), nil
	}
	salt := rand.Text()
	return salt, fsutil.Write(path, []byte(salt))
}
