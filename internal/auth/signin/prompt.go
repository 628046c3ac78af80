package signin

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/store"
	"github.com/kubemint/kubemint/internal/base/text"
)

// promptTimeout is how long a person has to sign in.
const promptTimeout = 10 * time.Minute

type attempt struct {
	Ended time.Time `json:"ended"`
	OK    bool      `json:"ok"`
}

// Prompt has a person sign in, unless somebody has tried to since the given
// time: of the callers that find no sign-in, one opens a browser. It does not
// hold the sign-in's own lock meanwhile, so callers without a terminal never
// wait for a person. With retryFailed, another's try counts only if it succeeded.
func (a *Account) Prompt(ctx context.Context, out io.Writer, since time.Time, retryFailed bool) error {
	ctx, cancel := context.WithTimeout(ctx, promptTimeout)
	defer cancel()
	err := a.promptOnce(ctx, out, since, retryFailed)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return diagnose.SignIn("nobody finished the sign-in to %s in time", a)
	}
	return err
}

func (a *Account) promptOnce(ctx context.Context, out io.Writer, since time.Time, retryFailed bool) error {
	// Sign-ins that differ only in Params take turns too: they listen on one port.
	notice := time.AfterFunc(time.Second, func() { fmt.Fprintln(out, "Waiting for the sign-in that another kubemint process has begun.") })
	unlock, err := a.Store.Lock(ctx, store.Notes, text.Digest("prompt", a.sharedID()))
	notice.Stop()
	if err != nil && ctx.Err() == nil {
		return a.storeError("store", err)
	}
	if err != nil {
		return err
	}
	defer unlock()
	id := text.Digest("prompt", a.ownID())
	last, _ := store.Load[attempt](ctx, a.Store, store.Notes, id)
	if last.Ended.After(since) && last.Ended.Before(time.Now()) && (last.OK || !retryFailed) {
		return nil
	}
	err = a.prompt(ctx, out)
	note := store.Entry{Kind: store.Notes, ID: id, Expires: time.Now().Add(promptTimeout)}
	_ = store.Save(ctx, a.Store, note, attempt{Ended: time.Now(), OK: err == nil})
	return err
}

func (a *Account) prompt(ctx context.Context, out io.Writer) error {
	flow, err := a.Connect(ctx)
	if err != nil {
		return err
	}
	// With the last sign-in's scopes too, or two specs would keep undoing each other's.
	last, _ := a.load(ctx)
	scopes := slices.Compact(slices.Sorted(slices.Values(append(last.Scopes, a.Scopes...))))
	answer, err := flow.Prompt(ctx, out, scopes)
	if err != nil {
		return err
	}
	c, err := flow.Credential(ctx, answer)
	if err != nil {
		return err
	}
	if answer.RefreshToken == "" {
		fmt.Fprintln(out, "The issuer gave no refresh token, so this sign-in ends with its first credential. The scope offline_access may help.")
	}
	unlock, err := a.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	replaced, _ := a.load(ctx)
	return a.save(ctx, record{
		id: replaced.id, Session: rand.Text(), RefreshToken: answer.RefreshToken, Scopes: scopes,
		Token: c.Token, TokenType: a.TokenType, Expiry: c.End(),
	})
}
