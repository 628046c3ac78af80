package access

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/kubemint/kubemint/internal/auth/cachekey"
	"github.com/kubemint/kubemint/internal/auth/source"
	"github.com/kubemint/kubemint/internal/auth/source/incluster"
	"github.com/kubemint/kubemint/internal/auth/source/kubeuser"
	"github.com/kubemint/kubemint/internal/auth/source/plugin"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/recipe"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/base/store"
	"github.com/kubemint/kubemint/internal/cluster/kube"
	"github.com/kubemint/kubemint/internal/cluster/narrow"
)

// maxLayers ends a loop of recipes. Each `export KUBECONFIG=$(kubemint kubeconfig)` in a shell adds one.
const maxLayers = 100

// A layer is one spec, read but not opened. If its plugin is a recipe, that recipe's spec is the next layer.
type layer struct {
	request Request
	kind    source.Kind
	input   source.Input
	cluster Cluster
	as      kube.Impersonation
}

// readLayers follows r's recipes, so that they are cached once and need no second kubemint.
func readLayers(ctx context.Context, r Request, needCluster bool) ([]layer, error) {
	var layers []layer
	for len(layers) < maxLayers {
		l, err := readLayer(ctx, r, needCluster)
		if errors.Is(err, source.ErrOtherEnv) && len(layers) > 0 {
			return layers, nil
		}
		if err != nil {
			return nil, err
		}
		if len(layers) > 0 {
			if err := CheckCarried(l.clientImpersonation(), r.carried); err != nil {
				return nil, err
			}
		}
		layers = append(layers, l)
		command, ok := l.plugin()
		if !ok || !recipe.Recognise(command.Name, command.Args, r.Env) {
			return layers, nil
		}
		r, err = l.inner(ctx, command)
		if err != nil {
			return nil, err
		}
		needCluster = narrow.Asked(r.Spec)
	}
	return nil, diagnose.Usage("the kubeconfig's recipe leads back to itself").Fix("Point {config_path} at the cluster's own kubeconfig.")
}

// bypassRelays gives a kubeconfig of ours the route that its relay stands for. The
// recipe that would start the relay is followed here, and never runs.
func bypassRelays(layers []layer) {
	for i := len(layers) - 1; i > 0; i-- {
		outer, inner := &layers[i-1].cluster, layers[i].cluster
		if inner.NeedsRelay() && outer.ProxyURL == recipe.RelayURL(layers[i].request.RelayPort) {
			inner.Hop = cmp.Or(outer.Hop, inner.Hop)
			outer.ProxyURL, outer.Route = inner.ProxyURL, inner.Route
		}
	}
}

func readLayer(ctx context.Context, r Request, needCluster bool) (l layer, err error) {
	if err := checkPlainServer(r.Spec, r.Spec.Get(HostKey)); err != nil {
		return l, err
	}
	l.kind, err = Choose(r.Spec)
	if err != nil {
		return l, err
	}
	l.input, err = input(r, l.kind)
	if err != nil {
		return l, err
	}
	l.cluster, err = l.findCluster(ctx, r, needCluster)
	if err != nil {
		return l, err
	}
	l.cluster.Hop = cmp.Or(l.cluster.Hop, r.outerHop)
	l.request, l.input.User, l.input.UserName = r, l.cluster.User, l.cluster.UserName
	l.input.Cluster, l.input.Route = l.cluster.Target().Cluster, l.cluster.ID()
	l.as, err = l.impersonation()
	if err != nil {
		return l, err
	}
	if Plain(l.cluster.Server) {
		l.kind = anonymous
	}
	return l, checkPlainServer(r.Spec, l.cluster.Server)
}

// input returns what kind may draw on, but for the cluster.
func input(r Request, kind source.Kind) (in source.Input, err error) {
	s := r.Spec
	in = source.Input{
		Spec: s, Env: r.Env, Client: r.Client, Stderr: r.Stderr, Strict: r.Strict, Warn: r.Warn, Namespace: s.Get(NamespaceKey),
	}
	if s.Has(narrow.AccountKey) && s.Has(narrow.SubjectKey) {
		return in, diagnose.Usage("{service_account} and {certificate_subject} exclude each other").Fix("Keep one of them.")
	}
	if s.Has(narrow.TTLKey) && !narrow.Asked(s) {
		if !kind.TakesTTL {
			return in, diagnose.Usage("{ttl} is set without {service_account} or {certificate_subject}").
				Fix("Only those, and Vault's tokens, have a lifetime that kubemint chooses.")
		}
		in.TTL = s.Duration(narrow.TTLKey)
	}
	in.Store, err = store.ForEnv(r.Env)
	return in, err
}

// plugin returns the exec plugin that l's source would run, if it would run one.
func (l layer) plugin() (plugin.Command, bool) {
	switch l.kind.Name {
	case plugin.Kind.Name:
		return plugin.FromSpec(l.input.Spec), true
	case kubeuser.Kind.Name:
		return kubeuser.Plugin(l.input)
	}
	return plugin.Command{}, false
}

// inner returns what l's recipe would ask for, were it run as a plugin.
func (l layer) inner(ctx context.Context, command plugin.Command) (Request, error) {
	parsed, err := recipe.Parse(command.Args, RecipeSchema)
	if err != nil {
		return Request{}, err
	}
	r, err := FromRecipe(ctx, parsed, command.Environment(l.request.Env))
	if err != nil {
		return r, err
	}
	r.Spec = l.handDown(r.Spec, command)
	r.Client, r.Stderr, r.hops = command.Request(l.request.Client), l.request.Stderr, l.request.hops
	r.run, r.kubeconfigs = l.request.run, l.request.kubeconfigs
	if l.cluster.Hop == nil {
		r.HostKey = l.request.HostKey
	}
	hasOwn := len(Named(r.Spec)) > 0 || r.Spec.Get(sourceKey) == incluster.Kind.Name || r.Pin.Server != ""
	// A wrapped plugin is told what kubectl tells it, and so the two share its credential.
	hidden := command.HideCluster && len(parsed.Plugin) > 0 && !narrow.Asked(r.Spec)
	if !hasOwn && !hidden && l.cluster.Server != "" {
		r.Client.Cluster, r.outerHop = &l.input.Cluster, l.cluster.Hop
	}
	return r, nil
}

// handDown adds to a recipe's spec the keys by which l steers a plugin, since the real plugin runs below.
func (l layer) handDown(inner spec.Spec, command plugin.Command) spec.Spec {
	s := l.request.Spec
	if s.Has(plugin.TimeoutKey) {
		inner = inner.With(spec.Spec{plugin.TimeoutKey.Name: s.Get(plugin.TimeoutKey)})
	}
	if !s.Has(cachekey.EnvKey, cachekey.FilesKey) {
		return inner
	}
	vars := slices.Concat(inner.List(cachekey.EnvKey), s.List(cachekey.EnvKey))
	// The exec block's own variables count in any case, and so does the mark of `wrap` without being listed.
	for _, name := range slices.Sorted(maps.Keys(command.Env)) {
		if len(vars) > 0 && name != environ.WrappedVar {
			vars = append(vars, name)
		}
	}
	files := inner.List(cachekey.FilesKey)
	for _, path := range s.List(cachekey.FilesKey) {
		files = append(files, l.request.Env.Abs(path))
	}
	return inner.With(spec.Spec{cachekey.EnvKey.Name: spec.JSON(vars), cachekey.FilesKey.Name: spec.JSON(files)})
}
