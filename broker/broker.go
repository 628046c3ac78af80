// Package broker wraps a credential.Source with a lock, a cache that processes
// share, and early renewal.
package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/auth/cachekey"
	"github.com/kubemint/kubemint/internal/base/store"
	"github.com/kubemint/kubemint/internal/base/text"
)

const defaultLockWait = 3 * time.Minute

var errKeyMoved = errors.New("the identity's settings keep changing while a credential is minted")

// Config says whose credentials a Broker holds, and where.
type Config struct {
	// Key returns everything that decides who the source speaks for. Sources
	// with equal keys share one entry. Nil turns the cache off.
	Key func() string
	// Label names the entry in listings. It is stored in the clear.
	Label string
	// Dir is the cache folder. Empty means the user's.
	Dir string
	// Store is "auto" (the default), "keyring", "file" or "none".
	Store string
	// LockWait bounds the wait for another process's mint. Zero means 3 minutes.
	LockWait time.Duration
	// Caller, if set, names one client process, which keeps a credential until it
	// is due. If it asks again sooner, the cluster has refused that credential,
	// and a new one is minted: once in 10 seconds at most.
	Caller string
	// MinTTL, if set, is how long a credential must have left. One with less is
	// minted anew, and if the new one has less too, that is an error.
	MinTTL time.Duration
	// Warn, if set, hears of faults that the Broker worked around.
	Warn func(error)
}

// A Broker is a credential.Source. It is safe for concurrent use.
type Broker struct {
	source credential.Source
	config Config
	store  store.Store
}

// New wraps source. It touches no file.
func New(source credential.Source, config Config) (*Broker, error) {
	s, err := store.Open(config.Dir, config.Store)
	if err != nil {
		return nil, err
	}
	if s.Mode() == store.None {
		config.Key = nil
	}
	return &Broker{source: source, config: config, store: s}, nil
}

// Credential returns the cached credential, or mints one if renewal is due. If
// that fails while the old one is still valid, it returns the old one.
func (b *Broker) Credential(ctx context.Context) (credential.Credential, error) {
	c, err := b.cachedOrMinted(ctx)
	if err != nil {
		return credential.Credential{}, err
	}
	return b.guarantee(c)
}

func (b *Broker) cachedOrMinted(ctx context.Context) (credential.Credential, error) {
	for range 4 {
		id := b.id()
		if id == "" {
			return b.mint(ctx)
		}
		old := b.load(ctx, id)
		if old.fresh() {
			slog.Debug("cache hit", "entry", id[:12])
			return b.issue(ctx, id, old), nil
		}
		attempt, cancel := old.renewalContext(ctx)
		c, err := b.renew(attempt, id)
		cutShort := attempt.Err() != nil
		cancel()
		switch {
		case err == nil && !c.Expiry.IsZero():
			b.markIssued(id, c)
			return c, nil
		case err == nil || ctx.Err() != nil:
			return c, err
		case errors.Is(err, errKeyMoved):
			continue
		case old.usable():
			b.warn(fmt.Errorf("renewal failed, so the credential that ends at %s stays in use: %w", old.Expiry.Format(time.RFC3339), err))
			return old.postponed().credential(), nil
		case !cutShort:
			return c, err
		}
	}
	return credential.Credential{}, errKeyMoved
}

func (b *Broker) renew(ctx context.Context, id string) (credential.Credential, error) {
	queued := time.Now()
	unlock, err := b.lockIfShared(ctx, id)
	if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) {
		return credential.Credential{}, fmt.Errorf("another kubemint process is still minting for %s; finish or stop it: %w", b.config.Label, err)
	}
	if err != nil {
		b.warn(fmt.Errorf("minting without a cache: %w", err))
		return b.mint(ctx)
	}
	defer unlock()
	if b.id() != id {
		return credential.Credential{}, errKeyMoved
	}
	old := b.load(ctx, id)
	if old.fresh() {
		return old.credential(), nil
	}
	c, err := b.mintOnce(ctx, id, queued)
	if err != nil {
		if old.usable() {
			b.save(ctx, id, old.postponed()) // spares the processes in the queue the same failure
		}
		return c, err
	}
	// Had the key moved, c might belong to another account.
	if b.id() == id {
		shared := !c.Expiry.IsZero() && !forbidsCaching(c) && b.save(ctx, id, newRecord(c))
		b.store.MarkUnshared(id, !shared)
	}
	return c, nil
}

// lockIfShared takes the entry's lock, unless the last mint left nothing for others to use:
// they would only wait, and then mint one by one.
func (b *Broker) lockIfShared(ctx context.Context, id string) (unlock func(), err error) {
	unlock, err = b.lock(ctx, id)
	if err != nil || !b.store.Unshared(id) {
		return unlock, err
	}
	unlock()
	return func() {}, nil
}

func (b *Broker) mint(ctx context.Context) (credential.Credential, error) {
	c, err := b.source.Credential(ctx)
	if err != nil {
		return credential.Credential{}, err
	}
	slog.Debug("minted", "for", b.config.Label)
	return schedule(c, time.Now())
}

// Refuse drops c from the cache because the cluster rejected it, so that the
// next call mints. A credential minted after since stays: a cluster that is
// still starting rejects good ones too.
func (b *Broker) Refuse(ctx context.Context, c credential.Credential, since time.Time) {
	id := b.id()
	if id == "" {
		return
	}
	unlock, err := b.lock(ctx, id)
	if err != nil {
		return
	}
	defer unlock()
	if r := b.load(ctx, id); r.Token == c.Token && r.Certificate == c.Certificate && r.Minted.Before(since) {
		_ = b.store.Remove(store.Credentials, id)
	}
}

// id names the entry. It is empty if the cache is off.
func (b *Broker) id() string {
	if b.config.Key == nil {
		return ""
	}
	key := b.config.Key()
	if key == cachekey.Off {
		return ""
	}
	return text.Digest(key)
}

func (b *Broker) lock(ctx context.Context, id string) (unlock func(), err error) {
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(b.config.LockWait, defaultLockWait))
	defer cancel()
	return b.store.Lock(ctx, store.Credentials, id)
}

func (b *Broker) warn(err error) {
	if b.config.Warn != nil {
		b.config.Warn(err)
	}
}
