package access

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"slices"
	"time"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/recipe"
	"github.com/kubemint/kubemint/internal/base/store"
)

// credentialOf asks whoever is at the terminal if it takes a sign-in, or else says how to make one.
func credentialOf(ctx context.Context, id *identity, r Request) (credential.Credential, error) {
	asked := time.Now()
	c, err := id.Broker.Credential(ctx)
	// Finding the reason reads the key's files again, so only a log pays for it.
	if err == nil && id.Minted && slog.Default().Enabled(ctx, slog.LevelDebug) {
		if reason := id.uncached(c); reason != nil {
			slog.Debug(r.Wording.Explain(reason).Cause, "remedy", r.Wording.Explain(reason).Remedy)
		}
	}
	if !r.Interactive || !needsPerson(id, err) {
		return c, withLoginCommand(ctx, id, r, err)
	}
	err = id.SignIn.Prompt(ctx, r.Stderr, asked, false)
	if err == nil {
		c, err = id.Broker.Credential(ctx)
	}
	return c, withLoginCommand(ctx, id, r, err)
}

func needsPerson(id *identity, err error) bool {
	return id.SignIn != nil && errors.Is(err, diagnose.ErrSignIn)
}

// withLoginCommand adds a command that works in any folder. An inline secret is stored for it.
func withLoginCommand(ctx context.Context, id *identity, r Request, err error) error {
	if !needsPerson(id, err) {
		return err
	}
	login, where := id.SignIn.Login, id.SignIn.Store
	public, secret := Schema.Split(login)
	words := append([]string{recipe.Command(r.Env), "login"}, TypedArgs(public, r.Env)...)
	if len(secret) > 0 {
		entry := store.Entry{Kind: store.Secrets, ID: where.Name(login.Hash()), Label: id.Label}
		_ = store.Save(ctx, where, entry, secret)
		words = append(words, "--secrets="+entry.ID)
	}
	command := diagnose.Command(words...)
	if usual, _ := store.Open("", ""); where.Dir() != usual.Dir() {
		command = environ.CacheDirVar + "=" + diagnose.Command(where.Dir()) + " " + command
	}
	return diagnose.Failure("%w", err).Fix("Run: %s", command)
}

// Login signs a person in anew, if the source has such a thing, and then mints.
func (a *Access) Login(ctx context.Context) (c credential.Credential, prompted bool, err error) {
	if account := a.identity.SignIn; account != nil && account.Configured == "" {
		if err := account.Prompt(ctx, a.request.Stderr, time.Now(), true); err != nil {
			return c, true, err
		}
		prompted = true
	}
	c, err = a.identity.Broker.Credential(ctx)
	return c, prompted, err
}

// Logout removes the spec's sign-in and inline secrets, and every cached
// credential, since any may stem from them. It returns how many entries went.
func (a *Access) Logout(ctx context.Context) (removed int, err error) {
	hashes, where := []string{SpecHash(a.request.Spec)}, a.Store()
	if account := a.identity.SignIn; account != nil {
		// A recipe may name another store than this process's.
		hashes, where = append(hashes, account.Login.Hash()), account.Store
		found, err := account.Forget(ctx)
		if err != nil {
			return 0, err
		}
		if found {
			removed++
		}
	}
	ids := slices.Clone(hashes) // the first release's names
	for _, hash := range hashes {
		ids = append(ids, where.Name(hash))
	}
	if id := PortableSecretsID(a.request.Spec); id != "" {
		ids = append(ids, id)
	}
	for _, id := range ids {
		if err := where.Remove(store.Secrets, id); err == nil {
			removed++
		} else if !errors.Is(err, fs.ErrNotExist) {
			return removed, err
		}
	}
	cached, err := where.Clear(store.Credentials)
	return removed + cached, err
}
