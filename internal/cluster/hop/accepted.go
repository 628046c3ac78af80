package hop

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/crypto/ssh"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/fsutil"
	"github.com/kubemint/kubemint/internal/base/store"
)

const (
	// acceptedFolder is beside the store's entries, so that neither age nor `cache clear` makes a host new again.
	acceptedFolder  = "host-keys"
	acceptedVersion = 1
)

// An acceptedKey is the file that ssh_accept_new writes for one bastion.
type acceptedKey struct {
	Version int    `json:"version"`
	Host    string `json:"host"` // for people
	Key     string `json:"key"`
}

func (c *Config) acceptedPath() (string, error) {
	s, err := store.ForEnv(c.env)
	if err != nil {
		return "", err
	}
	if s.Mode() == store.None {
		return "", errCannotRecord(errors.New(environ.StoreVar + " is none"))
	}
	dir, err := s.Folder(acceptedFolder)
	if err != nil {
		return "", errCannotRecord(err)
	}
	return filepath.Join(dir, c.ID()+".json"), nil
}

func errCannotRecord(err error) error {
	return diagnose.Failure("{ssh_accept_new} cannot record a host key: %w", err).
		Fix("Set {ssh_host_key}, or let kubemint write to %s.", environ.CacheDirVar)
}

// readAccepted returns nil only if there is no file. A damaged one must not make the host new again.
func readAccepted(path string) (ssh.PublicKey, error) {
	data, err := fsutil.ReadOwn(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, errCannotRecord(err)
	}
	var accepted acceptedKey
	_ = json.Unmarshal(data, &accepted) // damage leaves no key
	if accepted.Version > acceptedVersion {
		return nil, diagnose.Failure("a newer kubemint wrote %s", path).Fix("Upgrade kubemint, or set {ssh_host_key}.")
	}
	key, err := parseHostKey(accepted.Key)
	if err != nil {
		return nil, diagnose.Failure("the accepted host key in %s is damaged", path).
			Fix("Set {ssh_host_key}, or delete that file to trust the next contact.")
	}
	return key, nil
}

// accept records key, unless another process has just accepted one, which key must then be.
func (c *Config) accept(ctx context.Context, key ssh.PublicKey) error {
	path, err := c.acceptedPath()
	if err != nil {
		return err
	}
	unlock, err := fsutil.Lock(ctx, path+".lock")
	if err != nil {
		return errCannotRecord(err)
	}
	defer unlock()
	t, err := c.readTrust()
	if err != nil {
		return err
	}
	if len(t.keys) > 0 {
		return c.checkHost(ctx, t, key)
	}
	return c.writeAccepted(path, key)
}

func (c *Config) writeAccepted(path string, key ssh.PublicKey) error {
	data, _ := json.Marshal(acceptedKey{Version: acceptedVersion, Host: c.address(), Key: keyLine(key)}) // strings cannot fail
	if err := fsutil.Write(path, data); err != nil {
		return errCannotRecord(err)
	}
	return nil
}

// noteAccepted keeps a verified key for Accepted. One that Terraform's state vouched for also goes into
// the store, unless that has a key, so that the recipes on this machine do not trust a first contact.
func (c *Config) noteAccepted(key ssh.PublicKey) {
	if _, certificate := key.(*ssh.Certificate); certificate || !c.spec.Bool(acceptNewKey) {
		return
	}
	c.accepted.Store(new(keyLine(key)))
	if c.RecordedKey == "" {
		return
	}
	path, err := c.acceptedPath()
	if _, missing := os.Lstat(path); err == nil && missing != nil {
		_ = c.writeAccepted(path, key) // the state's key holds in any case
	}
}
