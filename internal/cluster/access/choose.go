package access

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubemint/kubemint/internal/auth/source"
	"github.com/kubemint/kubemint/internal/auth/source/kubeuser"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/cluster/hop"
)

// Choose returns the source that s names, or the only one that takes all its keys.
func Choose(s spec.Spec) (source.Kind, error) {
	name, given := s.Get(sourceKey), SourceKeys(s)
	if name == "" && len(given) == 0 {
		if Plain(s.Get(HostKey)) && !s.Has(KubeconfigKey, PathKey) {
			return anonymous, nil
		}
		if !s.Has(KubeconfigKey, PathKey) {
			return source.Kind{}, diagnose.Usage("the spec names no identity").
				Fix("Set {kubeconfig}, {config_path}, {token}, {client_key} or {command}, or another source's keys: `kubemint help keys` lists them.")
		}
		name = kubeuser.Kind.Name
	}
	fitting := slices.DeleteFunc(slices.Clone(sources), func(k source.Kind) bool {
		return k.Name != name && (name != "" || len(s.Given(k.Keys...)) < len(given))
	})
	switch {
	case len(fitting) == 0 && name != "":
		return source.Kind{}, diagnose.Usage("{source} must be one of %s", sourceNames(sources, ""))
	case len(fitting) == 0:
		return source.Kind{}, diagnose.Usage("%s belong to different sources", diagnose.Keys(given, " and ")).Fix("Keep the keys of one.")
	case len(fitting) > 1:
		return source.Kind{}, diagnose.Usage("several sources take %s", diagnose.Keys(given, " and ")).
			Fix("Set {source} to one of %s.", sourceNames(fitting, ""))
	}
	own := s.Given(fitting[0].Keys...)
	stray := slices.DeleteFunc(given, func(n string) bool { return slices.Contains(own, n) })
	if len(stray) > 0 {
		return source.Kind{}, diagnose.Usage("source %s does not take %s", name, diagnose.Keys(stray, " or ")).
			Fix("Remove it, or leave {source} out.")
	}
	return fitting[0], nil
}

// namesCluster reports whether s names a cluster, or a source that knows its own.
func namesCluster(s spec.Spec) bool {
	if len(Named(s)) > 0 {
		return true
	}
	kind, err := Choose(s)
	return err == nil && !s.Has(ContextKey) && (kind.Cluster != nil || kind.LookUp != nil)
}

// LeadsToCluster reports whether s names a cluster, or gives its source what that needs to find one.
func LeadsToCluster(s spec.Spec) bool {
	return len(Named(s)) > 0 || slices.ContainsFunc(sources, func(kind source.Kind) bool {
		return kind.LookUp != nil && s.Has(kind.LookUpKey) || kind.Cluster != nil && s.Get(sourceKey) == kind.Name
	})
}

// NamesAccess reports whether s says anything of a cluster or an identity, a context aside.
func NamesAccess(s spec.Spec) bool {
	return slices.ContainsFunc(s.Given(Selectors()...), func(name string) bool { return name != ContextKey.Name })
}

// StandsAlone reports whether s names an identity without the help of a kubeconfig.
func StandsAlone(s spec.Spec) bool { return !s.Has(ContextKey) && NamesSource(s) }

// NamesSource reports whether s names a source other than a kubeconfig's user.
func NamesSource(s spec.Spec) bool {
	return len(SourceKeys(s)) > 0 || s.Has(sourceKey) && s.Get(sourceKey) != kubeuser.Kind.Name
}

// SharedKeys returns the keys that mine may take from theirs, another user's spec for the same cluster. They describe
// the cluster and the way to it, and none chooses an account.
func SharedKeys(theirs, mine spec.Spec) spec.Schema {
	keys := slices.Concat(addressKeys, []spec.Key{KubeconfigKey, PathKey, ContextKey, ContextClusterKey}, hop.Keys)
	kind, err := Choose(theirs)
	takesMine := len(mine.Given(kind.Keys...)) == len(SourceKeys(mine)) && cmp.Or(mine.Get(sourceKey), kind.Name) == kind.Name
	if err == nil && takesMine {
		keys = slices.Concat(keys, kind.SharedKeys, []spec.Key{sourceKey})
	}
	return spec.Schema{{Keys: keys}}
}

// WithDefaultKubeconfig finds a kubeconfig as kubectl does, if s names no cluster.
func WithDefaultKubeconfig(s spec.Spec, env environ.Environment) (spec.Spec, error) {
	if namesCluster(s) {
		return s, nil
	}
	paths, err := DefaultPaths(env)
	if err != nil {
		return nil, err
	}
	return s.With(spec.Spec{PathKey.Name: strings.Join(paths, string(filepath.ListSeparator))}), nil
}
