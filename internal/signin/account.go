// Package signin keeps a person's sign-in: it gets a refresh token through a
// browser or a device code, and spends each one exactly once.
package signin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"time"

	"golang.org/x/oauth2"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/diagnose"
	"github.com/kubemint/kubemint/internal/digest"
	"github.com/kubemint/kubemint/internal/issuer"
	"github.com/kubemint/kubemint/internal/spec"
	"github.com/kubemint/kubemint/internal/store"
)

const (
	// patience is how long a person has to sign in.
	patience = 10 * time.Minute

	lockWait = 2 * issuer.Deadline
	// An answer that is on its way carries the only copy of the next token.
	refreshGrace = 5 * time.Second
)

// errEnded is what Renew wraps when the issuer no longer honours a refresh token.
var errEnded = errors.New("the sign-in has ended")

// A Flow is a conversation with one issuer.
type Flow interface {
	Refresh(ctx context.Context, refreshToken string) (*oauth2.Token, error)
	// Prompt has a person sign in and agree to scopes, telling them how on out.
	Prompt(ctx context.Context, out io.Writer, scopes []string) (*oauth2.Token, error)
	// Credential takes what the cluster wants out of an answer, and checks it.
	Credential(ctx context.Context, answer *oauth2.Token) (credential.Credential, error)
}

// An Account is a credential.Source. All specs with one issuer, client and
// configured token share its sign-in, so that none spends a token twice.
type Account struct {
	Store          store.Store
	Issuer, Client string
	// Configured is the spec's refresh token. Without one, a person signs in.
	Configured string
	// A person signs in for one Audience, and must have agreed to Scopes.
	Audience string
	Scopes   []string
	// Want tells apart the tokens that specs take from one sign-in.
	Want    string
	Connect func(ctx context.Context) (Flow, error)
	// Login holds the keys that make `kubemint login` sign this account in.
	Login spec.Spec
}

type record struct {
	// Session changes whenever a person signs in, who may be another than before.
	Session      string   `json:"session,omitempty"`
	RefreshToken string   `json:"refresh_token,omitempty"`
	Scopes       []string `json:"scopes,omitempty"`
	// Token came with the sign-in. It stays only if there is no way to get another.
	Token  string    `json:"token,omitempty"`
	Want   string    `json:"want,omitempty"`
	Expiry time.Time `json:"expiry,omitzero"`
}

func (a *Account) id() string {
	return digest.Of("sign-in", a.Issuer, a.Client, cmp.Or(a.Configured, " "+a.Audience))
}

// Session is the sign-in's part of a cache key. A nil Account has none.
func (a *Account) Session() string {
	if a == nil || a.Configured != "" {
		return ""
	}
	r, _ := store.Load[record](context.Background(), a.Store, store.SignIns, a.id())
	return r.Session
}

func (a *Account) String() string { return a.Issuer + " as client " + a.Client }

// Credential returns a new credential without troubling anyone.
func (a *Account) Credential(ctx context.Context) (credential.Credential, error) {
	// Before any contact, so that a missing sign-in is told at once.
	if _, err := a.usable(ctx); err != nil {
		return credential.Credential{}, err
	}
	flow, err := a.Connect(ctx)
	if err != nil {
		return credential.Credential{}, err
	}
	unlock, err := a.lock(ctx)
	if err != nil {
		return credential.Credential{}, err
	}
	defer unlock()
	r, err := a.usable(ctx)
	if err != nil {
		return credential.Credential{}, err
	}
	first, fresh := credential.Credential{Token: r.Token, Expiry: r.Expiry}, a.holdsToken(r)
	if r.RefreshToken == "" {
		return first, nil
	}
	// This write also shows that the next token can be stored, before this one is spent.
	r = record{Session: r.Session, RefreshToken: r.RefreshToken, Scopes: r.Scopes}
	if err := a.save(ctx, r); err != nil || fresh {
		return first, err
	}
	answer, err := a.refresh(ctx, flow, r)
	if err != nil {
		return credential.Credential{}, err
	}
	return flow.Credential(ctx, answer)
}

func (a *Account) holdsToken(r record) bool {
	return r.Token != "" && r.Want == a.Want && (r.Expiry.IsZero() || time.Until(r.Expiry) > 2*time.Second)
}

// usable returns the sign-in if a credential can be had from it.
func (a *Account) usable(ctx context.Context) (record, error) {
	r, err := store.Load[record](ctx, a.Store, store.SignIns, a.id())
	switch {
	case errors.Is(err, fs.ErrNotExist) && a.Configured != "":
		return record{RefreshToken: a.Configured}, nil
	case errors.Is(err, fs.ErrNotExist):
		return r, diagnose.SignIn("sign-in needed: nobody has signed in to %s", a)
	case err != nil:
		// Not the configured token instead: it is spent, and its reuse would end the sign-in.
		return r, a.unstorable("read", err)
	case a.Configured != "":
	case r.RefreshToken == "" && !a.holdsToken(r):
		return r, diagnose.SignIn("sign-in needed: the last one to %s has run out", a)
	case slices.ContainsFunc(a.Scopes, func(scope string) bool { return !slices.Contains(r.Scopes, scope) }):
		return r, diagnose.SignIn("sign-in needed: the last one to %s was for other scopes", a)
	}
	return r, nil
}

func (a *Account) refresh(ctx context.Context, flow Flow, r record) (*oauth2.Token, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	lasting, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(refreshGrace, cancel) })()
	answer, err := flow.Refresh(lasting, r.RefreshToken)
	switch {
	case errors.Is(err, errEnded) && a.Configured == "":
		return nil, diagnose.SignIn("sign-in needed: %w", diagnose.Issuer("%s", err.Error()))
	case errors.Is(err, errEnded):
		return nil, diagnose.Issuer("%s", err.Error()).
			Fix("Get a new refresh_token. If the issuer rotates them, use each on one machine only, and keep its KUBEMINT_CACHE_DIR.")
	case err != nil:
		return nil, err
	}
	r.RefreshToken = cmp.Or(answer.RefreshToken, r.RefreshToken)
	return answer, a.save(ctx, r)
}

func (a *Account) lock(ctx context.Context) (unlock func(), err error) {
	ctx, cancel := context.WithTimeout(ctx, lockWait)
	defer cancel()
	unlock, err = a.Store.Lock(ctx, store.SignIns, a.id())
	switch {
	case err == nil:
		return unlock, nil
	case ctx.Err() != nil:
		return nil, fmt.Errorf("another kubemint process is still using the sign-in to %s; finish or stop it: %w", a, err)
	}
	return nil, a.unstorable("store", err)
}

func (a *Account) save(ctx context.Context, r record) error {
	if err := store.Save(ctx, a.Store, store.Entry{Kind: store.SignIns, ID: a.id(), Label: a.String()}, r); err != nil {
		return a.unstorable("store", err)
	}
	return nil
}

func (a *Account) unstorable(verb string, err error) error {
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
	if err = a.Store.Remove(store.SignIns, a.id()); errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}
