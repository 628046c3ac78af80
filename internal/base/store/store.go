// Package store keeps cached credentials and inline secrets on disk, encrypted
// with a key from the OS keyring where there is one.
package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/fsutil"
	"github.com/kubemint/kubemint/internal/base/text"
)

// The values of KUBEMINT_STORE.
const (
	Auto    = "auto"    // encrypt if the keyring works, else write plain files
	Keyring = "keyring" // encrypt or write nothing
	File    = "file"    // write plain files
	None    = "none"    // write nothing
)

// A Kind is a class of entries, and the name of its folder.
type Kind string

// The kinds of entries.
const (
	Credentials Kind = "credentials" // can be minted again
	Secrets     Kind = "secrets"     // a spec's inline ones
	SignIns     Kind = "sign-ins"    // refresh tokens
	Notes       Kind = "notes"       // what one process tells the next; no secret
	Backups     Kind = "backups"     // break-glass's copies of states, which only ListBackups shows
)

// SchemaFolder holds clusters' discovery and OpenAPI documents. They are no entries, since they are large and hold no secret.
const SchemaFolder = "schemas"

// irreplaceable entries are worth waiting for, and live until they go unused.
func (k Kind) irreplaceable() bool { return k == Secrets || k == SignIns }

var errOff = errors.New("KUBEMINT_STORE is none")

func validID(id string) bool { return len(id) == 64 && strings.Trim(id, "0123456789abcdef") == "" }

// A Store is a folder and a policy for writing to it.
type Store struct {
	dir, mode string
	dirErr    error
}

// Open touches no file. An empty dir is the user's cache folder and an empty
// mode is Auto.
func Open(dir, mode string) (Store, error) {
	s := Store{dir: dir, mode: mode}
	switch mode {
	case "":
		s.mode = Auto
	case Auto, Keyring, File, None:
	default:
		return s, fmt.Errorf("the store must be %s, %s, %s or %s", Auto, Keyring, File, None)
	}
	if dir == "" {
		dir, s.dirErr = os.UserCacheDir()
		s.dir = filepath.Join(dir, "kubemint")
	}
	var err error
	s.dir, err = filepath.Abs(s.dir)
	return s, err
}

// ForEnv returns the store that an environment's variables choose.
func ForEnv(env environ.Environment) (Store, error) {
	s, err := Open(env.Vars.Get(environ.CacheDirVar), env.Vars.Get(environ.StoreVar))
	if err != nil {
		return s, diagnose.Usage("%s: %w", environ.StoreVar, err)
	}
	return s, nil
}

// Dir is the store's folder, which may not exist.
func (s Store) Dir() string { return s.dir }

// Mode is the store's policy.
func (s Store) Mode() string { return s.mode }

// Folder returns a private folder inside the store, making it if need be.
func (s Store) Folder(name string) (string, error) {
	dir := filepath.Join(s.dir, name)
	if err := s.trusted(dir); err != nil {
		return "", err
	}
	return dir, fsutil.PrivateDir(dir)
}

// trusted checks the folders from dir up to the store's own. That one alone may
// be reached through a link, which the user chose.
func (s Store) trusted(dir string) error {
	if s.dirErr != nil {
		return s.dirErr
	}
	for ; ; dir = filepath.Dir(dir) {
		path := dir
		if dir == s.dir {
			if _, err := os.Readlink(dir); err == nil {
				path, _ = filepath.EvalSymlinks(dir)
			}
		}
		fsutil.RevokeGroupWrite(path)
		if err := fsutil.Trusted(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if dir == s.dir {
			return nil
		}
	}
}

// Check tries a write, and says how entries are kept.
func (s Store) Check(ctx context.Context) (string, error) {
	if s.mode == None {
		return "nothing is stored, since " + errOff.Error(), nil
	}
	entry := Entry{Kind: Credentials, ID: text.Digest("check"), Label: "a check of the store", Expires: time.Now().Add(time.Minute)}
	if _, err := s.List(Secrets, SignIns, Notes); err != nil {
		return "", err
	}
	if err := s.Put(ctx, entry, nil); err != nil {
		return "", err
	}
	_ = s.Remove(entry.Kind, entry.ID)
	if _, err := s.key(ctx, keyUse{item: s.item()}); err != nil {
		return "plain files in " + s.dir + ", since " + err.Error(), nil //nolint:nilerr // plain files are no failure
	}
	return "encrypted files in " + s.dir, nil
}

func (s Store) path(kind Kind, id string) (string, error) {
	if s.mode == None {
		return "", errOff
	}
	if !validID(id) {
		return "", errors.New("malformed entry name")
	}
	dir, err := s.Folder(string(kind))
	return filepath.Join(dir, id+".json"), err
}

// Lock keeps other processes from changing an entry, waiting until ctx ends.
func (s Store) Lock(ctx context.Context, kind Kind, id string) (unlock func(), err error) {
	path, err := s.path(kind, id)
	if err != nil {
		return nil, err
	}
	return fsutil.Lock(ctx, path+".lock")
}

// Get returns an entry's content. The error is fs.ErrNotExist if there is none.
func (s Store) Get(ctx context.Context, kind Kind, id string) ([]byte, error) {
	path, err := s.path(kind, id)
	if err != nil {
		return nil, err
	}
	e, err := readEnvelope(path)
	if err != nil {
		return nil, err
	}
	content, err := s.unseal(ctx, kind, id, e)
	if err == nil && kind.irreplaceable() {
		// The file's time says when it was last used. A clock that was set back must not age it.
		if info, err := os.Stat(path); err == nil && info.ModTime().Before(time.Now()) {
			_ = os.Chtimes(path, time.Time{}, time.Now())
		}
	}
	return content, err
}

// Put replaces an entry, and prunes those that have run out.
func (s Store) Put(ctx context.Context, e Entry, content []byte) error {
	path, data, err := s.Seal(ctx, e, content)
	if err != nil {
		return err
	}
	return fsutil.Write(path, data)
}

// Remove deletes an entry.
func (s Store) Remove(kind Kind, id string) error {
	path, err := s.path(kind, id)
	if err != nil {
		return err
	}
	return os.Remove(path)
}
