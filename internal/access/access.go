// Package access is an identity on a cluster for as long as a program needs it.
// It renews from the spec's files, as a new `kubemint credential` would.
package access

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/cluster"
	"github.com/kubemint/kubemint/internal/identity"
	"github.com/kubemint/kubemint/internal/kube"
	"github.com/kubemint/kubemint/internal/store"
)

// rereadPeriod is how long a credential that is merely read stays in memory.
// Whatever wrote its file may rotate it without a sign in the credential.
const rereadPeriod = time.Minute

// A Request is a spec with all that is needed to act on it.
type Request = identity.Request

// Schema holds every key of a query for cluster access.
var Schema = identity.FullSchema

// An Access is a cluster and an identity on it. It is safe for concurrent use.
type Access struct {
	Cluster   credential.Cluster
	Namespace string

	request  Request // pinned
	identity *identity.Identity
	client   func() *kube.Client
}

// Open checks the request and reads the files it names. The spec must name a
// cluster. Nothing is contacted, except a source's service to look that cluster up.
func Open(ctx context.Context, r Request) (*Access, error) {
	if !identity.NamesCluster(r.Spec) {
		return nil, identity.ErrNoCluster()
	}
	return open(ctx, r, true)
}

// OpenIdentity is Open for an exec plugin, which may be told of no cluster.
func OpenIdentity(ctx context.Context, r Request) (*Access, error) { return open(ctx, r, false) }

func open(ctx context.Context, r Request, needCluster bool) (*Access, error) {
	id, err := identity.Resolve(ctx, r, needCluster)
	if err != nil {
		return nil, err
	}
	r.Pin = id.Cluster.Pin
	a := &Access{
		Cluster: id.Cluster.Cluster, Namespace: cmp.Or(r.Spec.Get(cluster.NamespaceKey), id.Cluster.Namespace, "default"),
		request: r, identity: id,
	}
	a.client = sync.OnceValue(func() *kube.Client { return kube.NewClient(kube.NewTransport(a.Target(), a.Renewing())) })
	return a, nil
}

// Request returns what a was opened from, pinned to the context and server found.
func (a *Access) Request() Request { return a.request }

// Label names the identity and its cluster to a person.
func (a *Access) Label() string { return identity.Label(a.identity.Identity, a.Cluster) }

// Store is where a's credentials and secrets are kept.
func (a *Access) Store() store.Store { return a.identity.Store }

// Target is the API server and the way to it.
func (a *Access) Target() kube.Target { return a.identity.Cluster.Target() }

// Client returns a's API client.
func (a *Access) Client() *kube.Client { return a.client() }

// Transport returns the RoundTripper beneath Client.
func (a *Access) Transport() *kube.Transport { return a.client().Transport }

// Close releases the connections that carry no request.
func (a *Access) Close() { a.Transport().CloseIdleConnections() }

// Credential returns a credential that is not yet due for renewal, from the files as Open read them.
func (a *Access) Credential(ctx context.Context) (credential.Credential, error) {
	return credentialOf(ctx, a.identity, a.request)
}

// Renewing returns a source that reads the spec's files again for each credential.
func (a *Access) Renewing() kube.Credentials { return renewing{a.request} }

type renewing struct{ request Request }

func (r renewing) Credential(ctx context.Context) (credential.Credential, error) {
	id, err := identity.Resolve(ctx, r.request, true)
	if err != nil {
		return credential.Credential{}, err
	}
	c, err := credentialOf(ctx, id, r.request)
	if reread := time.Now().Add(rereadPeriod); !id.Minted && (c.RenewAt.IsZero() || c.RenewAt.After(reread)) {
		c.RenewAt = reread
	}
	return c, err
}

func (r renewing) Refuse(ctx context.Context, c credential.Credential, since time.Time) {
	if id, err := identity.Resolve(ctx, r.request, true); err == nil {
		id.Broker.Refuse(ctx, c, since)
	}
}
