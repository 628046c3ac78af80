package access

import (
	"slices"
	"strings"

	"github.com/kubemint/kubemint/internal/auth/cachekey"
	"github.com/kubemint/kubemint/internal/auth/source"
	"github.com/kubemint/kubemint/internal/auth/source/aks"
	"github.com/kubemint/kubemint/internal/auth/source/eks"
	"github.com/kubemint/kubemint/internal/auth/source/gke"
	"github.com/kubemint/kubemint/internal/auth/source/incluster"
	"github.com/kubemint/kubemint/internal/auth/source/infra"
	"github.com/kubemint/kubemint/internal/auth/source/kubeuser"
	"github.com/kubemint/kubemint/internal/auth/source/oidc"
	"github.com/kubemint/kubemint/internal/auth/source/plugin"
	"github.com/kubemint/kubemint/internal/auth/source/static"
	"github.com/kubemint/kubemint/internal/auth/source/vault"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/cluster/hop"
	"github.com/kubemint/kubemint/internal/cluster/narrow"
)

var sources = []source.Kind{
	kubeuser.Kind,
	static.Kind,
	plugin.Kind,
	incluster.Kind,
	eks.Kind,
	aks.Kind,
	gke.Kind,
	oidc.Kind,
	infra.Kind,
	vault.Kind,
}

var (
	sourceKey = spec.Key{Name: "source", Type: spec.Text,
		Help: "Where credentials come from: " + sourceNames(sources, "`") + " (default: the one that the other keys fit)"}
	minTTLKey = spec.Key{Name: "min_ttl", Type: spec.Duration,
		Help: "Mint anew unless the credential has this long left, and fail if a new one does not"}
)

// RecipeSchema holds the keys that name a cluster and an identity. They are the ones that a recipe carries.
var RecipeSchema = func() spec.Schema {
	t := append(slices.Clone(clusterSchema), spec.Group{Title: "Identity",
		Keys: []spec.Key{sourceKey, plugin.TimeoutKey, cachekey.EnvKey, cachekey.FilesKey, minTTLKey}})
	shared := []spec.Key{source.ClientIDKey, source.ClientSecretKey, source.IssuerCAKey}
	for _, kind := range sources {
		own := slices.DeleteFunc(slices.Clone(kind.Keys), func(k spec.Key) bool {
			return slices.ContainsFunc(shared, func(s spec.Key) bool { return s.Name == k.Name })
		})
		if len(own) > 0 {
			t = append(t, spec.Group{Title: "Source " + kind.Name, Keys: own})
		}
	}
	return append(t,
		spec.Group{Title: "Several sources", Keys: shared},
		spec.Group{Title: "Impersonation, after any source", Keys: []spec.Key{asKey, asGroupsKey, asUIDKey, ignoreAsKey}},
		spec.Group{Title: "Narrowing, after any source", Keys: []spec.Key{narrow.AccountKey, narrow.SubjectKey, narrow.TTLKey}},
	)
}()

func sourceNames(kinds []source.Kind, quote string) string {
	var names []string
	for _, kind := range kinds {
		names = append(names, quote+kind.Name+quote)
	}
	return strings.Join(names, ", ")
}

// Selectors returns the keys that choose a cluster or an identity.
func Selectors() []spec.Key {
	keys := []spec.Key{
		HostKey, KubeconfigKey, PathKey, ContextKey, contextClusterKey, contextUserKey, sourceKey, narrow.AccountKey, narrow.SubjectKey,
		asKey, asGroupsKey, asUIDKey, hop.HostKey,
	}
	for _, kind := range sources {
		keys = append(keys, kind.Keys...)
	}
	return keys
}

// SourceKeys returns the keys in s that belong to a source.
func SourceKeys(s spec.Spec) []string {
	var names []string
	for _, kind := range sources {
		names = append(names, s.Given(kind.Keys...)...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Schema adds the keys that steer one call. It is what KUBEMINT_SPEC may hold.
var Schema = append(slices.Clone(RecipeSchema), spec.Group{Title: "Behaviour",
	Keys: []spec.Key{spec.NameKey, spec.WaitKey, spec.AfterKey, spec.IncludeKey, RequireContextKey,
		spec.RefuseKey, spec.RequireExecKey}})
