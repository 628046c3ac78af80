package signin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/kubemint/kubemint/internal/auth/issuer"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/store"
	"github.com/kubemint/kubemint/internal/base/text"
)

const lockWait = 2 * issuer.Deadline

// A record is a sign-in as stored.
type record struct {
	id string // of its entry
	// Owner is the ownID of the accounts that may use the sign-in. The first format lacks it.
	Owner string `json:"owner,omitempty"`
	// Session changes whenever a person signs in, who may be another than before.
	Session      string   `json:"session,omitempty"`
	RefreshToken string   `json:"refresh_token,omitempty"`
	Scopes       []string `json:"scopes,omitempty"`
	// Token came with the sign-in. It stays only if there is no way to get another.
	Token     string    `json:"token,omitempty"`
	TokenType string    `json:"want,omitempty"`
	Expiry    time.Time `json:"expiry,omitzero"`
}

// sharedID is the same whatever the Params. It names the lock, and the entries of the first format.
func (a *Account) sharedID() string {
	return text.Digest("sign-in", a.Issuer, a.Client, cmp.Or(a.Configured, " "+a.Audience))
}

// ownID names a's entry. A configured token has only one, or it would be spent twice.
func (a *Account) ownID() string {
	if a.Configured != "" {
		return a.sharedID()
	}
	return text.Digest(a.sharedID(), a.Params)
}

// load returns a's sign-in, whose id is set even with an error. One of the first
// format does not say which Params it was made with, so it belongs to the first account that saves it.
func (a *Account) load(ctx context.Context) (record, error) {
	own, ownErr := a.loadEntry(ctx, a.ownID())
	if !errors.Is(ownErr, fs.ErrNotExist) {
		return own, ownErr
	}
	old, err := a.loadEntry(ctx, a.sharedID())
	if errors.Is(err, fs.ErrNotExist) || old.Owner != "" && old.Owner != own.id {
		return own, ownErr
	}
	return old, err
}

func (a *Account) loadEntry(ctx context.Context, id string) (record, error) {
	r, err := store.Load[record](ctx, a.Store, store.SignIns, id)
	r.id = id
	return r, err
}

func (a *Account) save(ctx context.Context, r record) error {
	r.Owner = a.ownID()
	if err := store.Save(ctx, a.Store, store.Entry{Kind: store.SignIns, ID: r.id, Label: a.String()}, r); err != nil {
		return a.storeError("store", err)
	}
	return nil
}

func (a *Account) lock(ctx context.Context) (unlock func(), err error) {
	ctx, cancel := context.WithTimeout(ctx, lockWait)
	defer cancel()
	unlock, err = a.Store.Lock(ctx, store.SignIns, a.sharedID())
	switch {
	case err == nil:
		return unlock, nil
	case ctx.Err() != nil:
		return nil, fmt.Errorf("another kubemint process is still using the sign-in to %s; finish or stop it: %w", a, err)
	}
	return nil, a.storeError("store", err)
}

func (a *Account) storeError(verb string, err error) error {
	return diagnose.Failure("cannot %s the sign-in to %s: %w", verb, a, err).
		Fix("A refresh token may work only once, so it needs a store: check KUBEMINT_CACHE_DIR, KUBEMINT_STORE and the keyring.\n" +
			"`kubemint logout` removes a sign-in that no longer opens.")
}

// Forget removes the sign-in, and reports whether there was one.
func (a *Account) Forget(ctx context.Context) (bool, error) {
	unlock, err := a.lock(ctx)
	if err != nil {
		return false, err
	}
	defer unlock()
	r, _ := a.load(ctx) // one that no longer opens is removed too
	err = a.Store.Remove(store.SignIns, r.id)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}
