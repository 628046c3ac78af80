package signin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/kubemint/kubemint/internal/diagnose"
	"github.com/kubemint/kubemint/internal/digest"
	"github.com/kubemint/kubemint/internal/store"
)

// Prompt has a person sign in, unless somebody has tried to since the given
// time: of the callers that find no sign-in, one opens a browser. It does not
// hold the sign-in's own lock meanwhile, so callers without a terminal never
// wait for a person.
func (a *Account) Prompt(ctx context.Context, out io.Writer, since time.Time) error {
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	id := digest.Of("prompt", a.id())
	notice := time.AfterFunc(time.Second, func() { fmt.Fprintln(out, "Waiting for the sign-in that another kubemint process has begun.") })
	unlock, err := a.Store.Lock(ctx, store.Notes, id)
	notice.Stop()
	if err != nil && ctx.Err() == nil {
		return a.unstorable("store", err)
	}
	if err == nil {
		defer unlock()
		if last, _ := store.Load[time.Time](ctx, a.Store, store.Notes, id); last.After(since) && last.Before(time.Now()) {
			return nil
		}
		err = a.prompt(ctx, out)
		_ = store.Save(ctx, a.Store, store.Entry{Kind: store.Notes, ID: id, Expires: time.Now().Add(Patience)}, time.Now())
	}
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return diagnose.SignIn("nobody finished the sign-in to %s in time", a)
	}
	return err
}

func (a *Account) prompt(ctx context.Context, out io.Writer) error {
	flow, err := a.Connect(ctx)
	if err != nil {
		return err
	}
	answer, err := flow.Prompt(ctx, out)
	if err != nil {
		return err
	}
	c, err := flow.Credential(ctx, answer)
	if err != nil {
		return err
	}
	unlock, err := a.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	return a.save(ctx, record{RefreshToken: answer.RefreshToken, Consent: a.Consent, Token: c.Token, Want: a.Want, Expiry: c.End()})
}
