// Package narrow trades any identity for a service account's short-lived token.
package narrow

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/diagnose"
	"github.com/kubemint/kubemint/internal/digest"
	"github.com/kubemint/kubemint/internal/kubeapi"
	"github.com/kubemint/kubemint/internal/source"
	"github.com/kubemint/kubemint/internal/spec"
)

const (
	// Patience is how long a service account that is being created is waited for.
	Patience = 30 * time.Second
	// Its RoleBinding, or a new cluster's own roles, come sooner than that.
	forbiddenPatience = 3 * time.Second
)

// The keys of narrowing.
var (
	AccountKey = spec.Key{Name: "service_account", Type: spec.Text,
		Check: spec.Matches(`[a-z0-9][-a-z0-9]*/[a-z0-9][-.a-z0-9]*`, "namespace/name, in lower case"),
		Help:  "Act as this service account (`namespace/name`), on tokens that the source's identity requests"}
	TTLKey = spec.Key{Name: "ttl", Type: spec.Duration, Check: spec.AtLeast(10 * time.Minute),
		Help: "Lifetime of those tokens: at least `10m` (default `1h`)"}
)

type tokenRequest struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Spec       struct {
		ExpirationSeconds int64 `json:"expirationSeconds"`
	} `json:"spec"`
	Status struct {
		Token               string    `json:"token"`
		ExpirationTimestamp time.Time `json:"expirationTimestamp"`
	} `json:"status,omitzero"`
}

// Label names the identity that s narrows to.
func Label(s spec.Spec) string { return "service account " + s.Get(AccountKey) }

// ServiceAccount returns the identity that s narrows parent to. The client
// speaks as parent.
func ServiceAccount(s spec.Spec, cluster credential.Cluster, parent source.Identity, client *kubeapi.Client) source.Identity {
	account, ttl := s.Get(AccountKey), s.Duration(TTLKey, time.Hour)
	return source.Identity{
		Label:  Label(s),
		Minted: true,
		Key: func() string {
			return digest.Of("service_account", account, ttl.String(), source.ClusterKey(cluster), parent.Key())
		},
		Source: credential.SourceFunc(func(ctx context.Context) (credential.Credential, error) {
			return requestToken(ctx, client, account, ttl)
		}),
	}
}

func requestToken(ctx context.Context, client *kubeapi.Client, account string, ttl time.Duration) (credential.Credential, error) {
	// First, so that a slow sign-in does not use up the patience.
	if _, err := client.Session(ctx); err != nil {
		return credential.Credential{}, err
	}
	namespace, name, _ := strings.Cut(account, "/")
	path := fmt.Sprintf("/api/v1/namespaces/%s/serviceaccounts/%s/token", namespace, name)
	request := tokenRequest{APIVersion: "authentication.k8s.io/v1", Kind: "TokenRequest"}
	request.Spec.ExpirationSeconds = int64(ttl.Seconds())

	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	forbidden := kubeapi.Grace{Period: forbiddenPatience}
	var reply tokenRequest
	err := kubeapi.Retry(ctx, func(err error) bool {
		return forbidden.Allows(kubeapi.Code(err) == http.StatusForbidden) ||
			kubeapi.Code(err) == http.StatusNotFound || kubeapi.Transient(err)
	}, func() (err error) {
		reply, err = kubeapi.Post(ctx, client, path, request)
		return err
	})
	if err == nil {
		return credential.Credential{Token: reply.Status.Token, Expiry: reply.Status.ExpirationTimestamp}, nil
	}
	failure := diagnose.Failure("no token for service_account %s: %w", account, err)
	switch kubeapi.Code(err) {
	case http.StatusNotFound:
		return credential.Credential{}, failure.Fix("If this apply creates it, pass its uid as `after`, or set wait = \"0\".")
	case http.StatusForbidden:
		return credential.Credential{}, failure.Fix("Grant the source's identity `create` on serviceaccounts/token in namespace %s.", namespace)
	}
	return credential.Credential{}, failure
}
