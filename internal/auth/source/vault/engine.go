package vault

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/auth/issuer"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/store"
	"github.com/kubemint/kubemint/internal/base/text"
)

// An engine is one role of a Kubernetes secrets engine, with the means to call it.
type engine struct {
	address, namespace, ca string
	token                  string
	loginPath, loginBody   string
	credsPath, credsBody   string
	store                  store.Store
	warn                   func(error)
}

type answer struct {
	LeaseDuration int64 `json:"lease_duration"`
	Auth          struct {
		ClientToken   string `json:"client_token"`
		LeaseDuration int64  `json:"lease_duration"`
	}
	Data struct {
		Token string `json:"service_account_token"`
		TTL   int64
		// UsesLeft is 0 for a token without a limit, and negative once the last is spent.
		UsesLeft int `json:"num_uses"`
	}
}

func (e *engine) call(ctx context.Context, c *issuer.Client, token, path string, body []byte) (answer, error) {
	header := http.Header{"X-Vault-Request": {"true"}} // an agent in between may insist on it
	if token != "" {
		header.Set("X-Vault-Token", token)
	}
	if e.namespace != "" {
		header.Set("X-Vault-Namespace", e.namespace)
	}
	return issuer.Call[answer](ctx, c, issuer.JSONCall{URL: e.address + "/v1/" + path, Header: header, Body: body})
}

func (e *engine) Credential(ctx context.Context) (credential.Credential, error) {
	started := time.Now()
	c := issuer.New("Vault", e.ca)
	c.RetryStatus = http.StatusPreconditionFailed // from a standby that has not yet heard of the token
	var login answer
	var err error
	if e.loginPath != "" {
		login, err = e.call(ctx, c, "", e.loginPath, []byte(e.loginBody))
		if err != nil {
			return credential.Credential{}, c.Explain(err, "Check auth_mount and auth_role, and that the jwt is current and meant for that role.")
		}
	}
	creds, err := e.call(ctx, c, cmp.Or(e.token, login.Auth.ClientToken), e.credsPath, []byte(e.credsBody))
	if err == nil && creds.Data.Token == "" {
		err = errors.New("its answer holds no service account token")
	}
	if err != nil {
		remedy := "Check mount, role and namespace, and that the Vault token is current and may `update` " + e.credsPath + "."
		return credential.Credential{}, c.Explain(err, remedy)
	}
	// A lease, and the account made for it, end with the Vault token.
	tokenEnd := after(started, login.Auth.LeaseDuration)
	if e.loginPath == "" {
		tokenEnd = e.tokenEnd(ctx, c, started)
	}
	end := after(started, creds.LeaseDuration)
	if end.IsZero() || !tokenEnd.IsZero() && tokenEnd.Before(end) {
		end = tokenEnd
	}
	return credential.Credential{Token: creds.Data.Token, Expiry: end}, nil
}

// tokenEnd returns when the given Vault token expires, or zero: not every token may look itself up.
// Asking spends a use of a token that has only so many, so for such a token the answer is kept.
func (e *engine) tokenEnd(ctx context.Context, c *issuer.Client, started time.Time) time.Time {
	id := text.Digest("end of a Vault token", e.address, e.token)
	end, err := store.Load[time.Time](ctx, e.store, store.Notes, id)
	if err == nil && (end.IsZero() || end.After(started)) {
		return end
	}
	self, _ := e.call(ctx, c, e.token, "auth/token/lookup-self", nil)
	end = after(started, self.Data.TTL)
	if self.Data.UsesLeft > 0 {
		const defaultMaxTTL = 32 * 24 * time.Hour
		_ = store.Save(ctx, e.store, store.Entry{Kind: store.Notes, ID: id, Expires: cmp.Or(end, started.Add(defaultMaxTTL))}, end)
	}
	if self.Data.UsesLeft < 0 {
		e.warn(diagnose.Failure("the Vault token has no uses left, so Vault removes any account that it generated for it").
			Fix("Give the token more uses, or log in with {jwt}."))
	}
	return end
}

// after returns zero for 0 seconds, which is Vault's word for never.
func after(start time.Time, seconds int64) time.Time {
	if seconds <= 0 {
		return time.Time{}
	}
	return start.Add(time.Duration(seconds) * time.Second)
}
