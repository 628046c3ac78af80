// Package narrow trades any identity for a lesser one that is short-lived: a
// service account's token, or a client certificate.
package narrow

import (
	"context"
	"net/http"
	"time"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/cachekey"
	"github.com/kubemint/kubemint/internal/kube"
	"github.com/kubemint/kubemint/internal/retry"
	"github.com/kubemint/kubemint/internal/source"
	"github.com/kubemint/kubemint/internal/spec"
)

const (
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

// Label names the identity that s narrows to.
func Label(s spec.Spec) string {
	if s.Has(SubjectKey) {
		return "certificate for " + s.Get(SubjectKey)
	}
	return "service account " + s.Get(AccountKey)
}

// Identity returns what s narrows parent to. The client speaks as parent.
func Identity(s spec.Spec, cluster credential.Cluster, parent source.Identity, client *kube.Client, warn func(error)) source.Identity {
	r, key := request{client: client, ttl: s.Duration(TTLKey, time.Hour), warn: warn}, AccountKey
	mint := r.token
	if s.Has(SubjectKey) {
		mint, key = r.certificate, SubjectKey
	}
	return source.Identity{
		Label:  Label(s),
		Minted: true,
		SignIn: parent.SignIn,
		Key: func() cachekey.Key {
			return cachekey.New(key.Name, s.Get(key), r.ttl.String(), cachekey.Cluster(cluster)).With(parent.Key())
		},
		Source: credential.SourceFunc(func(ctx context.Context) (credential.Credential, error) {
			// First, so that a slow sign-in does not use up the timeout.
			if _, err := client.Session(ctx); err != nil {
				return credential.Credential{}, err
			}
			ctx, cancel := context.WithTimeout(ctx, Timeout)
			defer cancel()
			return mint(ctx, s.Get(key))
		}),
	}
}

type request struct {
	client *kube.Client
	ttl    time.Duration
	warn   func(error)
}

// persist repeats a call through the faults of a cluster that is being set up, and through that status.
func persist(ctx context.Context, status int, call func() error) error {
	forbidden := retry.Grace{Period: forbiddenTimeout}
	return retry.Do(ctx, func(err error) bool {
		return forbidden.Allows(kube.Code(err) == http.StatusForbidden) || kube.Code(err) == status || kube.Transient(err)
	}, call)
}
