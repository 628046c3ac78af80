package broker

import (
	"context"
	"errors"
	"time"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/store"
)

// An outage is an issuer's failure, left for the processes in the queue.
type outage struct {
	At     time.Time       `json:"at"`
	Report diagnose.Report `json:"report"`
}

// mintOnce mints under the entry's lock. If the issuer failed while this call
// waited for that lock, the call fails the same way without asking again.
func (b *Broker) mintOnce(ctx context.Context, id string, queued time.Time) (credential.Credential, error) {
	if o, _ := store.Load[outage](ctx, b.store, store.Notes, id); o.At.After(queued) && o.At.Before(time.Now()) {
		return credential.Credential{}, o.Report.Err()
	}
	c, err := b.mint(ctx)
	if ctx.Err() == nil && errors.Is(err, diagnose.ErrIssuer) {
		o := outage{At: time.Now(), Report: diagnose.Explain(err)}
		o.Report.Cause += o.Report.Shown // the others have not seen it
		_ = store.Save(ctx, b.store, store.Entry{Kind: store.Notes, ID: id, Expires: o.At.Add(time.Minute)}, o)
	}
	return c, err
}
