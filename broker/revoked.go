package broker

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/kubemint/kubemint/credential"
)

// forcedPause keeps a cluster that refuses every credential from causing a mint at each request.
const forcedPause = 10 * time.Second

// issue returns a cached credential, or a new one if this caller has had it before.
func (b *Broker) issue(ctx context.Context, id string, r record) credential.Credential {
	c := r.credential()
	if b.markIssued(id, c) {
		c = b.replace(ctx, id, r)
		b.markIssued(id, c)
	}
	return c
}

// markIssued notes that the caller gets c, and reports whether it had been given c before.
func (b *Broker) markIssued(id string, c credential.Credential) (again bool) {
	return b.config.Caller != "" && b.store.MarkIssued(id, b.config.Caller, c.Token, c.Certificate, c.RenewAt.Format(time.RFC3339))
}

// replace mints in place of a credential that a client was refused with. It
// returns the one that the cache holds afterwards.
func (b *Broker) replace(ctx context.Context, id string, refused record) credential.Credential {
	if time.Since(refused.Forced).Abs() < forcedPause {
		return refused.credential()
	}
	ctx, cancel := refused.renewalContext(ctx)
	defer cancel()
	unlock, err := b.lock(ctx, id)
	if err != nil {
		return refused.credential()
	}
	defer unlock()
	if now := b.load(ctx, id); now.usable() && (!now.Minted.Equal(refused.Minted) || !now.Forced.Equal(refused.Forced)) {
		return now.credential() // another client's refusal got here first
	}
	slog.Debug("the caller asks again, so the cluster refused the credential", "entry", id[:12])
	c, err := b.mint(ctx)
	next := newRecord(c)
	if err != nil {
		// It might still be good, so it stays; but the next call tries again.
		b.warn(fmt.Errorf("the cluster seems to refuse the cached credential, and renewal failed: %w", err))
		c, next = refused.credential(), refused
		next.RenewAt = time.Time{}
	}
	next.Forced = time.Now().UTC()
	if b.id() == id {
		b.save(ctx, id, next)
	}
	return c
}
