// Package signin keeps a person's sign-in: it gets a refresh token through a
// browser or a device code, and spends each one exactly once.
package signin

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"slices"
	"time"

	"golang.org/x/oauth2"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/base/store"
)

// errEnded is what Renew wraps when the issuer no longer honours a refresh token.
var errEnded = errors.New("the sign-in has ended")

// A Flow is a conversation with one issuer.
type Flow interface {
	// Refresh spends a refresh token. The scopes are those that Prompt was given, if it came from there.
	Refresh(ctx context.Context, refreshToken string, scopes []string) (*oauth2.Token, error)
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
	// A person has one sign-in for each Audience and Params, since either may choose the user.
	Audience, Params string
	// Scopes are what that person must have agreed to.
	Scopes []string
	// TokenType tells apart the tokens that specs take from one sign-in.
	TokenType string
	Connect   func(ctx context.Context) (Flow, error)
	// Login holds the keys that make `kubemint login` sign this account in.
	Login spec.Spec
}

// Session is the sign-in's part of a cache key. A nil Account has none.
func (a *Account) Session() string {
	if a == nil || a.Configured != "" {
		return ""
	}
	r, _ := a.load(context.Background())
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
	first := credential.Credential{Token: r.Token, Expiry: r.Expiry}
	useFirst := a.holdsToken(r) || r.RefreshToken == ""
	if r.RefreshToken != "" {
		r.Token, r.TokenType, r.Expiry = "", "", time.Time{}
	}
	// This write also shows that the next token can be stored, before this one is spent.
	if err := a.save(ctx, r); err != nil {
		return credential.Credential{}, err
	}
	if useFirst {
		return first, nil
	}
	answer, err := a.refresh(ctx, flow, r)
	if err != nil {
		return credential.Credential{}, err
	}
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		// The answer was waited for, so it is worth the call that checks it. That has a deadline of its own.
		ctx = context.WithoutCancel(ctx)
	}
	return flow.Credential(ctx, answer)
}

func (a *Account) holdsToken(r record) bool {
	return r.Token != "" && r.TokenType == a.TokenType && (r.Expiry.IsZero() || time.Until(r.Expiry) > 2*time.Second)
}

// usable returns the sign-in if a credential can be had from it.
func (a *Account) usable(ctx context.Context) (record, error) {
	r, err := a.load(ctx)
	switch {
	case errors.Is(err, fs.ErrNotExist) && a.Configured != "":
		return record{id: r.id, RefreshToken: a.Configured}, nil
	case errors.Is(err, fs.ErrNotExist) && a.Params != "":
		return r, diagnose.SignIn("sign-in needed: nobody has signed in to %s with these {grant_params}", a)
	case errors.Is(err, fs.ErrNotExist):
		return r, diagnose.SignIn("sign-in needed: nobody has signed in to %s", a)
	case err != nil:
		// Not the configured token instead: it is spent, and its reuse would end the sign-in.
		return r, a.storeError("read", err)
	case a.Configured != "":
		return r, nil
	case r.RefreshToken == "" && !a.holdsToken(r):
		return r, diagnose.SignIn("sign-in needed: the last one to %s has run out", a)
	case slices.ContainsFunc(a.Scopes, func(scope string) bool { return !slices.Contains(r.Scopes, scope) }):
		return r, diagnose.SignIn("sign-in needed: the last one to %s was for other scopes", a)
	}
	return r, nil
}

func (a *Account) refresh(ctx context.Context, flow Flow, r record) (*oauth2.Token, error) {
	answer, err := flow.Refresh(ctx, r.RefreshToken, r.Scopes)
	switch {
	case errors.Is(err, errEnded) && a.Configured == "":
		return nil, diagnose.SignIn("sign-in needed: %w", diagnose.Issuer("%s", err.Error()))
	case errors.Is(err, errEnded):
		return nil, diagnose.Issuer("%s", err.Error()).
			Fix("Get a new {refresh_token}. If the issuer rotates them, use each on one machine only, and keep its KUBEMINT_CACHE_DIR.")
	case err != nil:
		return nil, err
	}
	r.RefreshToken = cmp.Or(answer.RefreshToken, r.RefreshToken)
	return answer, a.save(ctx, r)
}
