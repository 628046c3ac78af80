package access

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/kubemint/kubemint/broker"
	"github.com/kubemint/kubemint/internal/auth/source"
	"github.com/kubemint/kubemint/internal/auth/source/kubeuser"
	"github.com/kubemint/kubemint/internal/auth/source/plugin"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/store"
	"github.com/kubemint/kubemint/internal/cluster/kube"
	"github.com/kubemint/kubemint/internal/cluster/narrow"
)

// An identity is an account on a cluster, as its spec and files describe it now.
type identity struct {
	source.Identity
	// Broker has the account's credentials, through the cache.
	Broker  *broker.Broker
	Cluster Cluster
	// As is whom requests with those credentials are to impersonate.
	As    kube.Impersonation
	Store store.Store
	// Plugin is the exec plugin that the spec or its kubeconfig names, if any.
	Plugin plugin.Command
	// UserProblem is what keeps other clients from running the kubeconfig's plugin, even if kubemint can.
	UserProblem error
}

// errNoCluster is for a spec that needs a cluster and names none.
func errNoCluster() error {
	return diagnose.Usage("the spec names no cluster: {host}, {kubeconfig} and {config_path} are all empty").
		Fix("Set one of them. kubemint does not guess from ~/.kube/config or KUBECONFIG here.")
}

// resolve checks the request and reads the files that it names. It contacts nothing, except a
// source's service to look the cluster up, and that only if the cluster is needed.
func resolve(ctx context.Context, r Request, needCluster bool) (*identity, error) {
	layers, err := readLayers(ctx, r, needCluster || narrow.Asked(r.Spec))
	if err != nil {
		return nil, err
	}
	bypassRelays(layers)
	account, layers, err := openSource(layers)
	if err != nil {
		return nil, err
	}
	outer := layers[0]
	if needCluster && outer.cluster.Server == "" {
		return nil, errNoCluster()
	}
	account, err = narrowAll(account, layers)
	if err != nil {
		return nil, err
	}
	id := &identity{Identity: account, Cluster: outer.cluster, As: outer.clientImpersonation(), Store: outer.input.Store}
	id.Plugin, _ = outer.plugin()
	if outer.kind.Name == kubeuser.Kind.Name {
		id.UserProblem = kubeuser.Validate(outer.cluster.User)
	}
	config := outer.brokerConfig(account)
	config.Caller, config.MinTTL = r.Caller, minTTL(layers)
	id.Broker, err = broker.New(account.Source, config)
	return id, err
}

// openSource opens the innermost layer that can run in this process, and returns the layers down to it.
// A cloud's SDK sees an exec block's variables only in a process of its own, so such a recipe runs as a plugin.
func openSource(layers []layer) (source.Identity, []layer, error) {
	for {
		last := layers[len(layers)-1]
		account, err := last.kind.Open(last.input)
		if len(layers) == 1 || !errors.Is(err, source.ErrOtherEnv) {
			return account, layers, err
		}
		layers = layers[:len(layers)-1]
	}
}

// narrowAll applies each layer's narrowing, from the inside out.
func narrowAll(account source.Identity, layers []layer) (source.Identity, error) {
	var last narrow.Narrowing
	var target kube.Target // of the last narrowing
	for _, l := range slices.Backward(layers) {
		s := l.request.Spec
		switch {
		case !narrow.Asked(s):
			continue
		case narrow.Account(s) == account.Narrowed && l.as.UserName == "":
			// An account can seldom mint for itself, so its parent mints again, for this layer's lifetime.
			last.TTL = cmp.Or(s.Duration(narrow.TTLKey), min(last.TTL, narrow.DefaultTTL))
		case l.cluster.Server == "":
			return account, errNoCluster()
		default:
			parent, err := broker.New(account.Source, l.brokerConfig(account))
			if err != nil {
				return account, err
			}
			target = l.cluster.Target()
			asParent := target
			asParent.As = l.as
			last = narrow.Narrowing{
				Spec: s, TTL: cmp.Or(s.Duration(narrow.TTLKey), narrow.DefaultTTL), Parent: account,
				Scope:  l.cluster.Key() + ImpersonationID(l.as),
				Client: kube.NewClient(kube.NewTransport(asParent, parent)), Warn: l.request.Warn,
			}
		}
		account = last.Identity()
		account.Source = withUserCheck(account.Source, target, narrow.Username(s))
	}
	return account, nil
}

func minTTL(layers []layer) (longest time.Duration) {
	for _, l := range layers {
		longest = max(longest, l.request.Spec.Duration(minTTLKey))
	}
	return longest
}

func (l layer) brokerConfig(account source.Identity) broker.Config {
	config := broker.Config{
		Label: label(account, l.cluster.Server),
		Dir:   l.request.Env.Vars.Get(environ.CacheDirVar),
		Store: l.input.Store.Mode(),
		// The longest that the holder's mint can take.
		LockWait: l.request.Spec.Duration(plugin.TimeoutKey) + narrow.Timeout + 10*time.Second,
		Warn:     l.request.Warn,
	}
	if account.Minted {
		config.Key = func() string { return account.Key().Entry(l.request.run.id) }
	}
	return config
}

func label(account source.Identity, server string) string {
	return strings.TrimSuffix(account.Label+" at "+server, " at ")
}
