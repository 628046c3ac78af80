// Package access is an identity on a cluster for as long as a program needs it.
// It renews from the spec's files, as a new `kubemint credential` would.
package access

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kubemint/kubemint/broker"
	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/store"
	"github.com/kubemint/kubemint/internal/cluster/hop"
	"github.com/kubemint/kubemint/internal/cluster/kube"
)

// rereadPeriod is how long a credential that is merely read stays in memory.
// Whatever wrote its file may rotate it without a sign in the credential.
const rereadPeriod = time.Minute

// An Access is a cluster and an identity on it. It is safe for concurrent use.
type Access struct {
	Cluster   credential.Cluster
	Namespace string

	request  Request // pinned
	identity *identity
	client   func() *kube.Client
}

// Open checks the request and reads the files it names. The spec must name a
// cluster. Nothing is contacted, except a source's service to look that cluster up.
func Open(ctx context.Context, r Request) (*Access, error) {
	if !namesCluster(r.Spec) {
		return nil, errNoCluster()
	}
	return open(ctx, r, true)
}

// OpenIdentity is Open for an exec plugin, which may be told of no cluster.
func OpenIdentity(ctx context.Context, r Request) (*Access, error) { return open(ctx, r, false) }

func open(ctx context.Context, r Request, needCluster bool) (*Access, error) {
	s, err := ReadPipes(ctx, r.Spec, r.Env)
	if err != nil {
		return nil, err
	}
	r.Spec = s
	r.hops = cmp.Or(r.hops, new(hop.Pool))
	r.run = cmp.Or(r.run, &run{vars: r.Env.Vars, lasting: needCluster})
	id, err := resolve(ctx, r, needCluster)
	if err != nil {
		return nil, err
	}
	r.Pin, r.kubeconfigs = id.Cluster.Pin, nil
	a := &Access{
		Cluster: id.Cluster.Cluster, Namespace: cmp.Or(r.Spec.Get(NamespaceKey), id.Cluster.Namespace, "default"),
		request: r, identity: id,
	}
	a.client = sync.OnceValue(func() *kube.Client {
		return kube.NewClient(kube.NewTransport(a.Target(), &renewing{request: r, as: ImpersonationID(id.As)}))
	})
	return a, nil
}

// Request returns what a was opened from, pinned to the context and server found.
func (a *Access) Request() Request { return a.request }

// Label names the identity and its cluster to a person.
func (a *Access) Label() string { return label(a.identity.Identity, a.Cluster.Server) }

// Store is where a's credentials and secrets are kept.
func (a *Access) Store() store.Store { return a.identity.Store }

// Target is the API server, the way to it, and whom requests impersonate.
func (a *Access) Target() kube.Target {
	target := a.identity.Cluster.Target()
	target.As = a.identity.As
	return target
}

// Route is the bastion and the proxy's login on the way to the server, if there are any.
func (a *Access) Route() Route { return a.identity.Cluster.Route }

// HostKey returns the bastion's key that ssh_accept_new has accepted so far, or "".
func (a *Access) HostKey() string {
	if bastion := a.Route().Hop; bastion != nil {
		return bastion.Accepted()
	}
	return ""
}

// Anonymous reports whether requests go without a credential, as those to an http:// server do.
func (a *Access) Anonymous() bool { return a.identity.Anonymous }

// Client returns a's API client.
func (a *Access) Client() *kube.Client { return a.client() }

// Transport returns the RoundTripper beneath Client.
func (a *Access) Transport() *kube.Transport { return a.client().Transport }

// Close releases the connections that carry no request, and what was cached for a alone.
func (a *Access) Close() {
	a.Transport().CloseIdleConnections()
	a.request.hops.Close()
	a.request.run.forget(a.Store())
}

// Credential returns a credential that is not yet due for renewal, from the files as Open read
// them. It fails if the identity impersonates another user, unless the client is known to do that.
func (a *Access) Credential(ctx context.Context) (credential.Credential, error) {
	if err := CheckCarried(a.identity.As, a.request.carried); err != nil {
		return credential.Credential{}, err
	}
	return a.SourceCredential(ctx)
}

// SourceCredential is Credential for describing it, whomever its requests impersonate.
func (a *Access) SourceCredential(ctx context.Context) (credential.Credential, error) {
	return credentialOf(ctx, a.identity, a.request)
}

// Reread is Credential from the files as they are now.
func (a *Access) Reread(ctx context.Context) (credential.Credential, error) {
	now, err := open(ctx, a.request, true)
	if err != nil {
		return credential.Credential{}, err
	}
	return now.Credential(ctx)
}

// renewing is the source of a transport. It reads the spec's files again for each credential.
type renewing struct {
	request Request
	as      string // the ImpersonationID that the transport sends
	// issuer gave the last credential.
	issuer atomic.Pointer[broker.Broker]
	// userChecked says that the cluster has been asked whether the impersonation takes effect.
	userChecked atomic.Bool
}

func (r *renewing) Credential(ctx context.Context) (credential.Credential, error) {
	id, err := resolve(ctx, r.request, true)
	if err != nil {
		return credential.Credential{}, err
	}
	if ImpersonationID(id.As) != r.as {
		return credential.Credential{}, diagnose.Failure("the kubeconfig's user no longer impersonates as it did").Fix("Start again.")
	}
	if id.Anonymous {
		return credential.Credential{}, r.checkUser(ctx, id, credential.Credential{})
	}
	r.issuer.Store(id.Broker)
	c, err := credentialOf(ctx, id, r.request)
	if reread := time.Now().Add(rereadPeriod); !id.Minted && (c.RenewAt.IsZero() || c.RenewAt.After(reread)) {
		c.RenewAt = reread
	}
	if err != nil {
		return c, err
	}
	return c, r.checkUser(ctx, id, c)
}

// checkUser makes sure, before the first request, that the impersonation takes effect.
func (r *renewing) checkUser(ctx context.Context, id *identity, c credential.Credential) error {
	if r.as == "" || r.userChecked.Load() {
		return nil
	}
	target := id.Cluster.Target()
	target.As = id.As
	err := checkUser(ctx, target, c, id.As.UserName)
	r.userChecked.Store(err == nil)
	return err
}

func (r *renewing) Refuse(ctx context.Context, c credential.Credential, since time.Time) {
	if issuer := r.issuer.Load(); issuer != nil {
		issuer.Refuse(ctx, c, since)
	}
}
