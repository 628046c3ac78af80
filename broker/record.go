package broker

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/auth/cachekey"
	"github.com/kubemint/kubemint/internal/base/store"
)

// A record is a credential as stored. The zero record is a miss.
type record struct {
	Token       string    `json:"token,omitempty"`
	Certificate string    `json:"certificate,omitempty"`
	Key         string    `json:"key,omitempty"`
	Minted      time.Time `json:"minted"`
	RenewAt     time.Time `json:"renew_at"`
	Expiry      time.Time `json:"expiry"`
	// Forced is when a client's refusal last caused a mint.
	Forced time.Time `json:"forced,omitzero"`
}

func newRecord(c credential.Credential) record {
	return record{Token: c.Token, Certificate: c.Certificate, Key: c.Key, Minted: time.Now().UTC(), RenewAt: c.RenewAt, Expiry: c.Expiry}
}

func (r record) credential() credential.Credential {
	return credential.Credential{Token: r.Token, Certificate: r.Certificate, Key: r.Key, RenewAt: r.RenewAt, Expiry: r.Expiry}
}

func (b *Broker) load(ctx context.Context, id string) record {
	r, err := store.Load[record](ctx, b.store, store.Credentials, id)
	if err != nil {
		slog.Debug("cache miss", "entry", id[:12], "reason", err)
	}
	// After the clock is set back, no stored time can be trusted.
	if time.Until(r.Minted) > time.Second {
		return record{}
	}
	if b.config.MinTTL > 0 && time.Until(r.Expiry) < b.config.MinTTL+minMargin {
		return record{}
	}
	return r
}

func (b *Broker) save(ctx context.Context, id string, r record) (saved bool) {
	entry := store.Entry{Kind: store.Credentials, ID: id, Label: b.config.Label, Expires: r.Expiry, Run: cachekey.RunOf(b.config.Key())}
	err := store.Save(ctx, b.store, entry, r)
	if err != nil {
		b.warn(fmt.Errorf("the credential was not cached: %w", err))
	}
	return err == nil
}
