package access

import (
	"context"
	"errors"
	"io/fs"
	"time"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/diagnose"
	"github.com/kubemint/kubemint/internal/environ"
	"github.com/kubemint/kubemint/internal/spec"
	"github.com/kubemint/kubemint/internal/store"
)

// Credential returns a credential that is not yet due for renewal. If that takes
// a sign-in, it asks whoever is at the terminal, or else says how to make one.
func (a *Access) Credential(ctx context.Context) (credential.Credential, error) {
	asked := time.Now()
	c, err := a.broker.Credential(ctx)
	if a.needsPerson(err) && a.request.Interactive {
		if err = a.identity.SignIn.Prompt(ctx, a.request.Stderr, asked, false); err == nil {
			c, err = a.broker.Credential(ctx)
		}
	}
	return c, a.withLoginCommand(ctx, err)
}

func (a *Access) withLoginCommand(ctx context.Context, err error) error {
	if a.needsPerson(err) {
		return diagnose.Failure("%w", err).Fix("Run: %s", a.loginCommand(ctx))
	}
	return err
}

func (a *Access) needsPerson(err error) bool {
	return err != nil && a.identity.SignIn != nil && diagnose.Explain(err).SignIn
}

// loginCommand works in any folder. An inline secret is stored for it.
func (a *Access) loginCommand(ctx context.Context) string {
	login, where := a.identity.SignIn.Login, a.identity.SignIn.Store
	public, secret := Schema.Split(login)
	self, _ := ownCommand()
	words := append([]string{self, "login"}, TypedArgs(public, a.request.Env)...)
	if len(secret) > 0 {
		_ = store.Save(ctx, where, store.Entry{Kind: store.Secrets, ID: login.Hash(), Label: a.identity.Label}, secret)
		words = append(words, "--secrets="+login.Hash())
	}
	if usual, _ := store.Open("", ""); where.Dir() != usual.Dir() {
		return cacheDirVar + "=" + diagnose.Command(where.Dir()) + " " + diagnose.Command(words...)
	}
	return diagnose.Command(words...)
}

// WithStoredSecrets returns s with the inline secrets that a login command refers to.
func WithStoredSecrets(ctx context.Context, s spec.Spec, id string, env environ.Vars) (spec.Spec, error) {
	if id == "" {
		return s, nil
	}
	secrets, err := recall(ctx, id, env)
	return s.With(secrets), err
}

// Login signs a person in anew, if the source has such a thing, and then mints.
func (a *Access) Login(ctx context.Context) (c credential.Credential, prompted bool, err error) {
	if account := a.identity.SignIn; account != nil && account.Configured == "" {
		if err := account.Prompt(ctx, a.request.Stderr, time.Now(), true); err != nil {
			return c, true, err
		}
		prompted = true
	}
	c, err = a.broker.Credential(ctx)
	return c, prompted, err
}

// Logout removes the spec's sign-in and inline secrets, and every cached
// credential, since any may stem from them. It returns how many entries went.
func (a *Access) Logout(ctx context.Context) (removed int, err error) {
	secrets, where := []string{lasting(a.request.Spec).Hash()}, a.store
	if account := a.identity.SignIn; account != nil {
		// A recipe may name another store than this process's.
		secrets, where = append(secrets, account.Login.Hash()), account.Store
		found, err := account.Forget(ctx)
		if err != nil {
			return 0, err
		}
		if found {
			removed++
		}
	}
	for _, id := range secrets {
		if err := where.Remove(store.Secrets, id); err == nil {
			removed++
		} else if !errors.Is(err, fs.ErrNotExist) {
			return removed, err
		}
	}
	cached, err := where.Clear(store.Credentials)
	return removed + cached, err
}
