package access

import (
	"time"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/store"
)

// Minted reports whether a's credentials are made on request, and so worth caching.
func (a *Access) Minted() bool { return a.identity.Minted }

// Uncached says why the next command would mint again, although a has just minted c. It is nil if c is cached.
func (a *Access) Uncached(c credential.Credential) error { return a.identity.uncached(c) }

func (id *identity) uncached(c credential.Credential) error {
	key := id.Key()
	switch {
	case id.Store.Mode() == store.None:
		return diagnose.Failure("not cached: %s is none", environ.StoreVar).Fix("Unset it.")
	case key.WhyOff() != "":
		return diagnose.Failure("not cached: %s", key.WhyOff()).Fix("Keep what decides the account in ordinary, readable files.")
	case c.Expiry.IsZero():
		return diagnose.Failure("not cached: the credential does not say when it expires").
			Fix("Have the plugin print an expirationTimestamp.")
	case !c.RenewAt.After(time.Now()):
		return diagnose.Failure("not cached: the credential is due for renewal as soon as it is minted").
			Fix("Have the plugin print a later expirationTimestamp.")
	case key.WhyOpaque() != "":
		return diagnose.Failure("not cached beyond one plan, apply or `kubemint run`: %s", key.WhyOpaque()).
			Fix("Name the files or variables that decide the account, with {cache_files} or {cache_env}.")
	}
	return nil
}
