// Package access registers the sources and turns a spec into cluster access.
package access

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"time"

	"github.com/kubemint/kubemint/broker"
	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/cachekey"
	"github.com/kubemint/kubemint/internal/diagnose"
	"github.com/kubemint/kubemint/internal/digest"
	"github.com/kubemint/kubemint/internal/environ"
	"github.com/kubemint/kubemint/internal/kube"
	"github.com/kubemint/kubemint/internal/narrow"
	"github.com/kubemint/kubemint/internal/source"
	"github.com/kubemint/kubemint/internal/source/kubeuser"
	"github.com/kubemint/kubemint/internal/source/plugin"
	"github.com/kubemint/kubemint/internal/spec"
	"github.com/kubemint/kubemint/internal/store"
)

// A Request is a spec with all that is needed to act on it.
type Request struct {
	Spec   spec.Spec
	Env    environ.Environment
	Pin    Pin
	Client credential.Request
	// ForChild says that the recipe will run under ChildEnv.
	ForChild bool
	// Stderr, if set, shows warnings and what a plugin says.
	Stderr io.Writer `json:"-"`
	// Interactive says that a person reads Stderr, and can be asked to sign in.
	Interactive bool `json:"-"`
	// Strict is source.Input's.
	Strict bool `json:"-"`
	// Caller is broker.Config's, for the outermost broker.
	Caller string `json:"-"`

	depth int // how many recipes were unwrapped to get here
}

// A Pin holds a kubeconfig, or a look-up, to what it said when it was first read.
type Pin struct {
	Context, Server string
	// CA is set if a source looked the cluster up, so that it need not again.
	CA []byte `json:",omitempty"`
}

// An Access is a cluster and an identity on it.
type Access struct {
	Cluster   credential.Cluster
	Namespace string

	request  Request // pinned
	identity source.Identity
	broker   *broker.Broker
	store    store.Store
	flaw     error
}

// Open checks the request and reads the files it names. The spec must name a
// cluster. Nothing is contacted, except a source's service to look that cluster up.
func Open(ctx context.Context, r Request) (*Access, error) {
	if !namesCluster(r.Spec) {
		return nil, errNoCluster()
	}
	return assemble(ctx, r, true)
}

// OpenIdentity is Open for an exec plugin, which may be told of no cluster.
func OpenIdentity(ctx context.Context, r Request) (*Access, error) {
	return assemble(ctx, r, narrow.Asked(r.Spec))
}

func assemble(ctx context.Context, r Request, needCluster bool) (*Access, error) {
	kind, err := chooseSource(r.Spec)
	if err != nil {
		return nil, err
	}
	in, err := r.input(ctx, kind)
	if err != nil {
		return nil, err
	}
	found, err := findCluster(r, kind, func() (credential.Cluster, error) {
		if !needCluster {
			return credential.Cluster{}, source.ErrNothingToLookUp
		}
		return kind.LookUp(ctx, in)
	})
	if err != nil {
		return nil, err
	}
	r.Pin, in.Cluster, in.User = found.pin, found.cluster, found.user
	a := &Access{Cluster: found.cluster, Namespace: cmp.Or(in.Namespace, found.namespace, "default"), request: r, store: in.Store}
	if a.identity, err = kind.Open(in); err != nil {
		return nil, err
	}
	if kind.Name == kubeuser.Kind.Name {
		a.flaw = kubeuser.Validate(found.user)
	}
	// An unwrapped recipe may be that account already.
	narrows := narrow.Asked(r.Spec) && a.identity.Label != narrow.Label(r.Spec)
	if a.Cluster.Server == "" && (narrows || needCluster && !narrow.Asked(r.Spec)) {
		return nil, errNoCluster()
	}
	if narrows {
		parent, err := a.newBroker("")
		if err != nil {
			return nil, err
		}
		a.identity = narrow.Identity(r.Spec, a.Cluster, a.identity, kube.New(a.Cluster, parent), r.warn)
	}
	a.broker, err = a.newBroker(r.Caller)
	return a, err
}

// input returns what kind may draw on, but for the cluster.
func (r Request) input(ctx context.Context, kind source.Kind) (in source.Input, err error) {
	s := r.Spec
	in = source.Input{Spec: s, Env: r.Env, Client: r.Client, Stderr: r.Stderr, Strict: r.Strict, Warn: r.warn, Namespace: s.Get(namespaceKey),
		Unwrap: func(command string, args []string, in source.Input) (source.Identity, bool, error) {
			return r.unwrap(ctx, command, args, in)
		},
	}
	switch {
	case s.Has(narrow.AccountKey) && s.Has(narrow.SubjectKey):
		return in, diagnose.Usage("service_account and certificate_subject exclude each other").Fix("Keep one of them.")
	case narrow.Asked(s):
	case kind.TakesTTL:
		in.TTL = s.Duration(narrow.TTLKey, 0)
	case s.Has(narrow.TTLKey):
		return in, diagnose.Usage("ttl is set without service_account or certificate_subject").Fix("Only those, and Vault's tokens, have a lifetime that kubemint chooses.")
	}
	in.Store, err = Store(r.Env.Vars)
	return in, err
}

// Store returns the store that the environment chooses.
func Store(env environ.Vars) (store.Store, error) {
	s, err := store.Open(env.Get(cacheDirVar), env.Get(storeVar))
	return s, badStore(err)
}

func badStore(err error) error {
	if err == nil {
		return nil
	}
	return diagnose.Usage("%s: %w", storeVar, err)
}

func (a *Access) newBroker(caller string) (*broker.Broker, error) {
	r := a.request
	config := broker.Config{
		Label:  a.Label(),
		Caller: caller,
		Dir:    r.Env.Vars.Get(cacheDirVar),
		Store:  r.Env.Vars.Get(storeVar),
		// The longest that the holder's mint can take.
		LockWait: plugin.Timeout(r.Spec) + narrow.Timeout + 10*time.Second,
		Warn:     r.warn,
	}
	if a.identity.Minted {
		config.Key = func() string { return a.identity.Key().String() }
	}
	b, err := broker.New(a.identity.Source, config)
	return b, badStore(err)
}

func (r Request) warn(err error) {
	slog.Debug("warning", "cause", err)
	_ = r.Record(context.Background(), err)
	if r.Stderr != nil {
		fmt.Fprint(r.Stderr, diagnose.Explain(fmt.Errorf("warning: %w", err)))
	}
}

// Label names the identity and its cluster to a person.
func (a *Access) Label() string {
	if a.Cluster.Server == "" {
		return a.identity.Label
	}
	return a.identity.Label + " at " + a.Cluster.Server
}

// Request returns what a was opened from, pinned to the context and server found.
func (a *Access) Request() Request { return a.request }

// Fingerprint is the same for two accesses only if they have one identity on one
// cluster now, and renew it from the same places.
func (a *Access) Fingerprint() string {
	r := a.request
	s := lasting(r.Spec)
	for _, key := range Schema.Keys() {
		if key.Type.Name == spec.Path.Name && key.Name != plugin.CommandKey.Name && s.Has(key) {
			s[key.Name] = r.Env.Abs(s.Get(key))
		}
	}
	return digest.Of(a.identity.Key().String(), cachekey.Cluster(a.Cluster), r.Pin.Context, s.Hash())
}

// Client returns an API client that reads the spec's files again for every
// renewal, as a new `kubemint credential` would.
func (a *Access) Client() *kube.Client { return kube.New(a.Cluster, reopening{a.request}) }

type reopening struct{ request Request }

func (r reopening) Credential(ctx context.Context) (credential.Credential, error) {
	a, err := Open(ctx, r.request)
	if err != nil {
		return credential.Credential{}, err
	}
	return a.Credential(ctx)
}

func (r reopening) Refuse(ctx context.Context, c credential.Credential, since time.Time) {
	if a, err := Open(ctx, r.request); err == nil {
		a.broker.Refuse(ctx, c, since)
	}
}
