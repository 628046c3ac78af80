// Package credential defines a Kubernetes client credential, the Source that
// yields one, and the exec plugin wire format that carries it.
package credential

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

// A Credential is a bearer token, a client certificate with its key, or both.
type Credential struct {
	Token       string
	Certificate string // PEM
	Key         string // PEM

	// Expiry is when the cluster stops accepting it. Zero means unknown.
	Expiry time.Time
	// RenewAt is when a client should ask again. Zero means once it is refused.
	RenewAt time.Time
}

// A Source yields credentials for one identity. Implementations must be safe
// for concurrent use and must return when the context ends.
type Source interface {
	Credential(ctx context.Context) (Credential, error)
}

// SourceFunc adapts a function to Source.
type SourceFunc func(ctx context.Context) (Credential, error)

// Credential calls f.
func (f SourceFunc) Credential(ctx context.Context) (Credential, error) { return f(ctx) }

// String keeps the secret out of anything that formats a Credential.
func (Credential) String() string { return "credential(redacted)" }

// GoString does for %#v what String does for %v.
func (c Credential) GoString() string { return c.String() }

// Validate reports whether a client could present c. Its errors never quote c.
func (c Credential) Validate() error {
	switch {
	case c.Token == "" && c.Certificate == "" && c.Key == "":
		return errors.New("there is neither a token nor a client certificate")
	case strings.HasPrefix(c.Token, "Bearer "):
		return errors.New(`the token holds a space: leave out the "Bearer" in front`)
	case strings.ContainsFunc(c.Token, func(r rune) bool { return r <= ' ' || r > '~' }):
		return errors.New("the token holds a space, a line break or a character outside ASCII")
	case (c.Certificate == "") != (c.Key == ""):
		return errors.New("a client certificate and its key must come together")
	case c.Certificate != "":
		if _, err := tls.X509KeyPair([]byte(c.Certificate), []byte(c.Key)); err != nil {
			return errors.New("the client certificate and key are not a matching PEM pair")
		}
	}
	return nil
}

// End returns the earliest of Expiry, the token's JWT expiry and the
// certificate's end, in whole UTC seconds. It is zero when none is known.
func (c Credential) End() time.Time {
	var end time.Time
	for _, t := range []time.Time{c.Expiry, tokenEnd(c.Token), certificateEnd(c.Certificate)} {
		if !t.IsZero() && (end.IsZero() || t.Before(end)) {
			end = t
		}
	}
	return end.UTC().Truncate(time.Second)
}

func tokenEnd(token string) time.Time {
	// The signature is the cluster's to check; the claim only times renewal.
	claims := jwt.MapClaims{}
	if _, _, err := jwt.NewParser().ParseUnverified(token, claims); errors.Is(err, jwt.ErrTokenMalformed) {
		return time.Time{}
	}
	exp, err := claims.GetExpirationTime()
	if err != nil || exp == nil || exp.Year() > 9999 {
		return time.Time{}
	}
	return exp.Time
}

func certificateEnd(text string) time.Time {
	for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
		if leaf, err := x509.ParseCertificate(block.Bytes); err == nil {
			return leaf.NotAfter
		}
	}
	return time.Time{}
}
