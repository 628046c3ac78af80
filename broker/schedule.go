package broker

import (
	"context"
	"time"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/auth/claims"
	"github.com/kubemint/kubemint/internal/base/diagnose"
)

const (
	minMargin = time.Second // a request needs time to arrive
	maxMargin = 10 * time.Minute
	maxRetry  = 10 * time.Second
	minRenew  = 2 * time.Second
)

// schedule settles c's expiry and sets its renewal a quarter of its life before.
func schedule(c credential.Credential, now time.Time) (credential.Credential, error) {
	if err := c.Validate(); err != nil {
		return credential.Credential{}, err
	}
	if c.Expiry = c.End(); !c.Expiry.IsZero() {
		life := c.Expiry.Sub(now)
		if life <= 0 {
			return credential.Credential{}, diagnose.Failure("%w", &claims.ExpiredError{Credential: c}).Fix(claims.ExpiredRemedy)
		}
		due := c.Expiry.Add(-min(max(life/4, minMargin), maxMargin))
		if c.RenewAt.IsZero() || due.Before(c.RenewAt) {
			c.RenewAt = due
		}
	}
	c.RenewAt = c.RenewAt.UTC().Truncate(time.Second)
	return c, nil
}

// guarantee holds c to MinTTL, and has its client ask again before it falls short.
func (b *Broker) guarantee(c credential.Credential) (credential.Credential, error) {
	least := b.config.MinTTL
	if least == 0 || c.Expiry.IsZero() {
		return c, nil
	}
	if left := time.Until(c.Expiry); left < least {
		return credential.Credential{}, diagnose.Failure("the newest credential has %s left, and {min_ttl} is %s", claims.Span(left), least).
			Fix("Lower {min_ttl}, or use a source whose credentials last longer.")
	}
	if due := c.Expiry.Add(-least); due.Before(c.RenewAt) {
		c.RenewAt = due
	}
	return c, nil
}

func (r record) fresh() bool { return time.Now().Before(r.RenewAt) }

func (r record) usable() bool { return time.Until(r.Expiry) > minMargin }

// postponed is r after a failed renewal: due again soon, and before it ends.
func (r record) postponed() record {
	r.RenewAt = time.Now().Add(min(time.Until(r.Expiry)/2, maxRetry)).UTC().Truncate(time.Second)
	return r
}

// renewalContext ends a renewal that hangs while r can still stand in for it.
func (r record) renewalContext(ctx context.Context) (context.Context, context.CancelFunc) {
	if !r.usable() {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, max(time.Until(r.Expiry)/2, minRenew))
}

// forbidsCaching reports whether the source wants to be asked again at once, although c has life left.
func forbidsCaching(c credential.Credential) bool {
	return !c.RenewAt.After(time.Now()) && time.Until(c.Expiry) > 2*minRenew
}
