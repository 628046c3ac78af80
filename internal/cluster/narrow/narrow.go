// Package narrow trades any identity for a lesser one that is short-lived: a
// service account's token, or a client certificate.
package narrow

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/auth/cachekey"
	"github.com/kubemint/kubemint/internal/auth/source"
	"github.com/kubemint/kubemint/internal/base/retry"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/cluster/kube"
)

const (
	// DefaultTTL is the lifetime that is asked for without `ttl`.
	DefaultTTL = time.Hour
	// Timeout is how long a service account that is being created, or a signer, is waited for.
	Timeout = 30 * time.Second
	// A RoleBinding, or a new cluster's own roles, come sooner than that.
	forbiddenTimeout = 3 * time.Second
)

// The keys of narrowing.
var (
	AccountKey = spec.Key{Name: "service_account", Type: spec.Text,
		Check: spec.Matches(`[a-z0-9][-a-z0-9]*/[a-z0-9][-.a-z0-9]*`, "namespace/name, in lower case"),
		Help:  "Act as this service account (`namespace/name`), on tokens that the source's identity requests"}
	SubjectKey = spec.Key{Name: "certificate_subject", Type: spec.Text, Check: func(v string) error { _, err := parseSubject(v); return err },
		Help: "Act as this user (`CN=name,O=group`), on client certificates that the source's identity requests and approves"}
	TTLKey = spec.Key{Name: "ttl", Type: spec.Duration, Check: spec.AtLeast(10 * time.Minute),
		Help: "Lifetime of those credentials, or else of Vault's: at least `10m` (default `1h`, or the Vault role's)"}
)

// Asked reports whether s narrows its source.
func Asked(s spec.Spec) bool { return s.Has(AccountKey, SubjectKey) }

// Account names the account that s narrows to.
func Account(s spec.Spec) string {
	if s.Has(SubjectKey) {
		return "certificate for " + s.Get(SubjectKey)
	}
	return "service account " + s.Get(AccountKey)
}

// Username is what the cluster calls the account that s narrows to.
func Username(s spec.Spec) string {
	if s.Has(SubjectKey) {
		subject, _ := parseSubject(s.Get(SubjectKey)) // it has passed the key's check
		return subject.CommonName
	}
	return "system:serviceaccount:" + strings.Replace(s.Get(AccountKey), "/", ":", 1)
}

// A Narrowing asks for the account that Spec narrows to.
type Narrowing struct {
	Spec   spec.Spec
	TTL    time.Duration
	Parent source.Identity
	// Scope tells apart the cluster, and whom Parent impersonates there.
	Scope string
	// Client speaks as Parent.
	Client *kube.Client
	Warn   func(error)
}

// Identity returns that account. It makes no contact.
func (r Narrowing) Identity() source.Identity {
	key, mint := AccountKey, r.token
	if r.Spec.Has(SubjectKey) {
		key, mint = SubjectKey, r.certificate
	}
	return source.Identity{
		Narrowed: Account(r.Spec), Label: Account(r.Spec), Minted: true, SignIn: r.Parent.SignIn,
		Key: func() cachekey.Key {
			return cachekey.New(key.Name, r.Spec.Get(key), r.TTL.String(), r.Scope).With(r.Parent.Key())
		},
		Source: credential.SourceFunc(func(ctx context.Context) (credential.Credential, error) {
			defer r.Client.CloseIdleConnections()
			// First, so that a slow sign-in does not use up the timeout.
			if err := r.Client.Authenticate(ctx); err != nil {
				return credential.Credential{}, err
			}
			ctx, cancel := context.WithTimeout(ctx, Timeout)
			defer cancel()
			return mint(ctx, r.Spec.Get(key))
		}),
	}
}

// retryCall retries a call after the transient failures of a cluster that is being set up, and after this HTTP status.
func retryCall(ctx context.Context, status int, call func() error) error {
	forbidden := retry.Grace{Period: forbiddenTimeout}
	return retry.Do(ctx, func(err error) bool {
		return forbidden.Allows(kube.Code(err) == http.StatusForbidden) || kube.Code(err) == status || kube.Transient(err)
	}, call)
}
