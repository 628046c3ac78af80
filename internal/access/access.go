// Package access registers the sources and turns a spec into cluster access.
package access

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/kubemint/kubemint/broker"
	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/diagnose"
	"github.com/kubemint/kubemint/internal/digest"
	"github.com/kubemint/kubemint/internal/kubeapi"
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
	Place  spec.Place
	Pin    Pin
	Client credential.Request
	// ForChild says that the recipe will run under ChildEnv.
	ForChild bool
	// Messages, if set, shows warnings and what a plugin says.
	Messages io.Writer `json:"-"`

	depth int // how many recipes were unwrapped to get here
}

// A Pin holds a kubeconfig to what it said when it was first read.
type Pin struct{ Context, Server string }

// An Access is a cluster and an identity on it.
type Access struct {
	Cluster   credential.Cluster
	Namespace string

	request  Request // pinned
	identity source.Identity
	broker   *broker.Broker
}

// Open checks the request and reads the files it names. It contacts nothing.
// The spec must name a cluster.
func Open(ctx context.Context, r Request) (*Access, error) {
	if err := needCluster(r.Spec); err != nil {
		return nil, err
	}
	return OpenIdentity(ctx, r)
}

// OpenIdentity is Open for an exec plugin, which may be told of no cluster.
func OpenIdentity(ctx context.Context, r Request) (*Access, error) {
	kind, err := chooseSource(r.Spec)
	if err != nil {
		return nil, err
	}
	found, err := findCluster(r, kind)
	if err != nil {
		return nil, err
	}
	r.Pin = found.pin
	a := &Access{Cluster: found.cluster, Namespace: cmp.Or(r.Spec.Get(namespaceKey), found.namespace, "default"), request: r}
	a.identity, err = kind.Open(source.Input{
		Spec: r.Spec, Place: r.Place, Cluster: a.Cluster, User: found.user, Client: r.Client, Messages: r.Messages,
		Unwrap: func(command string, args []string, in source.Input) (source.Identity, bool, error) {
			return r.unwrap(ctx, command, args, in)
		},
	})
	if err != nil {
		return nil, err
	}
	if a.broker, err = a.newBroker(); err != nil {
		return nil, err
	}
	switch {
	case !r.Spec.Has(narrow.AccountKey) && r.Spec.Has(narrow.TTLKey):
		return nil, diagnose.Usage("ttl is set without service_account").Fix("Only a service account's tokens have a lifetime that kubemint chooses.")
	case !r.Spec.Has(narrow.AccountKey), a.identity.Label == narrow.Label(r.Spec): // an unwrapped recipe may be that account already
		return a, nil
	case a.Cluster.Server == "":
		return nil, needCluster(r.Spec)
	}
	a.identity = narrow.ServiceAccount(r.Spec, a.Cluster, a.identity, kubeapi.New(a.Cluster, a.broker))
	a.broker, err = a.newBroker()
	return a, err
}

func chooseSource(s spec.Spec) (source.Kind, error) {
	name, given := s.Get(sourceKey), identityKeys(s)
	if name == "" && len(given) == 0 {
		if !s.Has(textKey, pathKey) {
			return source.Kind{}, diagnose.Usage("the spec names no identity").
				Fix("Set kubeconfig, config_path, token, client_key or command, or source = \"in-cluster\".")
		}
		name = kubeuser.Kind.Name
	}
	i := slices.IndexFunc(sources, func(k source.Kind) bool {
		return k.Name == name || name == "" && len(s.Given(k.Keys...)) == len(given)
	})
	switch {
	case i < 0 && name != "":
		return source.Kind{}, diagnose.Usage("source must be one of %s", sourceNames(""))
	case i < 0:
		return source.Kind{}, diagnose.Usage("%s belong to different sources", strings.Join(given, " and ")).Fix("Keep the keys of one.")
	}
	own := s.Given(sources[i].Keys...)
	if stray := slices.DeleteFunc(given, func(n string) bool { return slices.Contains(own, n) }); len(stray) > 0 {
		return source.Kind{}, diagnose.Usage("source %s does not take %s", name, strings.Join(stray, " or ")).Fix("Remove it, or leave source out.")
	}
	return sources[i], nil
}

// Store returns the store that the environment chooses.
func Store(env spec.Env) (store.Store, error) {
	s, err := store.Open(env.Get(cacheDirVar), env.Get(storeVar))
	return s, badStore(err)
}

func badStore(err error) error {
	if err == nil {
		return nil
	}
	return diagnose.Usage("%s: %w", storeVar, err)
}

func (a *Access) newBroker() (*broker.Broker, error) {
	r := a.request
	config := broker.Config{
		Label: a.Label(),
		Dir:   r.Place.Env.Get(cacheDirVar),
		Store: r.Place.Env.Get(storeVar),
		// The longest that the holder's mint can take.
		LockWait: plugin.Timeout(r.Spec) + narrow.Patience + 10*time.Second,
		Warn:     r.warn,
	}
	if a.identity.Minted {
		config.Key = a.identity.Key
	}
	b, err := broker.New(a.identity.Source, config)
	return b, badStore(err)
}

func (r Request) warn(err error) {
	slog.Debug("warning", "cause", err)
	if r.Messages != nil {
		fmt.Fprint(r.Messages, diagnose.Explain(fmt.Errorf("warning: %w", err)))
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
	for _, key := range Table.Keys() {
		if key.Type.Name == spec.Path.Name && key.Name != plugin.CommandKey.Name && s.Has(key) {
			s[key.Name] = r.Place.Abs(s.Get(key))
		}
	}
	return digest.Of(a.identity.Key(), source.ClusterKey(a.Cluster), r.Pin.Context, s.Hash())
}

// Credential returns a credential that is not yet due for renewal.
func (a *Access) Credential(ctx context.Context) (credential.Credential, error) {
	return a.broker.Credential(ctx)
}

// Client returns an API client that reads the spec's files again for every
// renewal, as a new `kubemint credential` would.
func (a *Access) Client() *kubeapi.Client { return kubeapi.New(a.Cluster, reopening{a.request}) }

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
