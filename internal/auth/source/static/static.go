// Package static is the source for a token or client certificate that the user
// already has.
package static

import (
	"context"
	"time"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/auth/cachekey"
	"github.com/kubemint/kubemint/internal/auth/source"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/spec"
)

// reread is how soon a client asks again for what came from a file, since
// whatever wrote the file may rotate it without a sign in the credential.
const reread = time.Minute

// TokenKey is the one key that the provider's `renew` can take the place of.
var TokenKey = spec.Key{Name: "token", Type: spec.Text, Secret: true, Help: "Bearer token"}

var key = spec.Key{Name: "client_key", Type: spec.PEM, Secret: true, Help: "Private key of `client_certificate`"}

// CertificateKey is public, so it must not bring its private key along.
var CertificateKey = spec.Key{Name: "client_certificate", Type: spec.PEM, Help: "Client certificate", Check: spec.NoPrivateKey}

// Kind registers the source.
var Kind = source.Kind{Name: "static", Keys: []spec.Key{TokenKey, CertificateKey, key}, Open: open}

func open(in source.Input) (source.Identity, error) {
	c := credential.Credential{Certificate: in.Spec.Get(CertificateKey)}
	var err error
	c.Token, err = in.Env.Read(in.Spec, TokenKey)
	if err != nil {
		return source.Identity{}, err
	}
	c.Key, err = in.Env.Read(in.Spec, key)
	if err != nil {
		return source.Identity{}, err
	}
	if err := c.Validate(); err != nil {
		given := append([]string{"source static"}, in.Spec.Given(TokenKey, CertificateKey, key)...)
		return source.Identity{}, diagnose.Usage("%s: %w", diagnose.Keys(given, ", "), err).
			Fix("Set {token}, or {client_certificate} and {client_key}.")
	}
	return Identity(c, "a static credential", in.Spec[TokenKey.Name+spec.FileSuffix] != ""), nil
}

// Identity serves c as it is.
func Identity(c credential.Credential, label string, fromFile bool) source.Identity {
	return source.Identity{
		Label: label,
		Key:   func() cachekey.Key { return cachekey.New("static", c.Token, c.Certificate, c.Key) },
		Source: credential.SourceFunc(func(context.Context) (credential.Credential, error) {
			c := c
			if fromFile {
				c.RenewAt = time.Now().Add(reread)
			}
			return c, nil
		}),
	}
}
