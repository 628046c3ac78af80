package store

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"time"

	"github.com/zalando/go-keyring"

	"github.com/kubemint/kubemint/internal/base/fsutil"
	"github.com/kubemint/kubemint/internal/base/retry"
	"github.com/kubemint/kubemint/internal/base/text"
)

// The keyring holds one small key, not the entries: macOS and Windows refuse
// values as large as some tokens.
const (
	service        = "kubemint"
	keySize        = 32
	keyringTimeout = 3 * time.Second
	keyringPause   = 15 * time.Minute // how long a failed keyring is left alone
)

var knownKeys sync.Map // keyring item → key

type keyUse struct {
	item     string
	create   bool // make the key if there is none
	required bool // nothing else will do, so ask even a keyring that just failed
}

// item is per folder because the lock that guards its creation is.
func (s Store) item() string { return "store-" + text.Digest(s.dir)[:16] }

func (s Store) failureMark() string { return filepath.Join(s.dir, "keyring", "failed") }

func (s Store) failedLately() bool {
	info, err := os.Stat(s.failureMark())
	return err == nil && time.Since(info.ModTime()).Abs() < keyringPause
}

func (s Store) key(ctx context.Context, use keyUse) ([]byte, error) {
	if s.mode == File && !use.required {
		return nil, errors.New("KUBEMINT_STORE is file")
	}
	if key, ok := knownKeys.Load(use.item); ok {
		return key.([]byte), nil
	}
	if !hasKeyring() {
		return nil, errors.New("this session has no keyring")
	}
	dir, err := s.Folder("keyring")
	if err != nil {
		return nil, err
	}
	if use.create {
		ctx, cancel := context.WithTimeout(ctx, 5*keyringTimeout)
		defer cancel()
		unlock, err := fsutil.Lock(ctx, filepath.Join(dir, "lock"))
		if err != nil {
			return nil, fmt.Errorf("the keyring's lock is not free: %w", err)
		}
		defer unlock()
	}
	if s.failedLately() && !use.required {
		return nil, errors.New("the keyring failed a short while ago; once it is unlocked, run `kubemint cache clear`")
	}
	slog.Debug("asking the keyring")
	key, err := askKeyring(ctx, use)
	if err != nil {
		if ctx.Err() == nil && !errors.Is(err, keyring.ErrNotFound) {
			_ = fsutil.Write(s.failureMark(), nil)
		}
		return nil, fmt.Errorf("the keyring gave no key: %w", err)
	}
	_ = os.Remove(s.failureMark())
	knownKeys.Store(use.item, key)
	return key, nil
}

// askKeyring adds the deadline that the library lacks: a locked keyring waits
// for its prompt for ever.
func askKeyring(ctx context.Context, use keyUse) ([]byte, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, keyringTimeout, fmt.Errorf("no answer in %s; it may be locked", keyringTimeout))
	defer cancel()
	return retry.Within(ctx, func() ([]byte, error) {
		text, err := keyring.Get(service, use.item)
		if errors.Is(err, keyring.ErrNotFound) && use.create {
			key := make([]byte, keySize)
			_, _ = rand.Read(key)
			return key, keyring.Set(service, use.item, hex.EncodeToString(key))
		}
		if err != nil {
			return nil, err
		}
		key, err := hex.DecodeString(text)
		if err != nil || len(key) != keySize {
			return nil, fmt.Errorf("its item %s/%s is damaged", service, use.item)
		}
		return key, nil
	})
}

// hasKeyring looks for a session bus first. Finding none, the library would run
// dbus-launch and leave a daemon behind.
func hasKeyring() bool {
	if runtime.GOOS == "darwin" || runtime.GOOS == "windows" {
		return true
	}
	if address := os.Getenv("DBUS_SESSION_BUS_ADDRESS"); address != "" {
		return address != "autolaunch:" && address != "disabled:"
	}
	_, err := os.Stat(fmt.Sprintf("/run/user/%d/bus", os.Getuid()))
	return err == nil
}
