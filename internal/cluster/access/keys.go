package access

import (
	"slices"
	"strings"

	"github.com/kubemint/kubemint/internal/auth/cachekey"
	"github.com/kubemint/kubemint/internal/auth/source"
	"github.com/kubemint/kubemint/internal/auth/source/aks"
	"github.com/kubemint/kubemint/internal/auth/source/builtin"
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
	builtin.Exec(),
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

// OtherUsersKey is among a recipe's keys, since a recipe may start a relay.
var OtherUsersKey = spec.Key{Name: "allow_other_users", Type: spec.Bool,
	Help: "On Linux, let other users of this machine connect to a tunnel or a relay"}

// RecipeSchema holds the keys that name a cluster and an identity. They are the ones that a recipe carries.
var RecipeSchema = func() spec.Schema {
	t := spec.Schema{
		{Title: "Cluster", Keys: addressKeys},
		{Title: "From a kubeconfig", Keys: []spec.Key{KubeconfigKey, PathKey, ContextKey, ContextClusterKey, contextUserKey}},
		{Title: "Through a bastion", Keys: hop.Keys},
		{Title: "Tunnels and relays", Keys: []spec.Key{OtherUsersKey}},
		{Title: "Identity", Keys: []spec.Key{sourceKey, plugin.TimeoutKey, cachekey.EnvKey, cachekey.FilesKey, minTTLKey}},
	}
	shared := []spec.Key{source.ClientIDKey, source.ClientSecretKey, source.ScopesKey, source.IssuerCAKey}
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
		HostKey, KubeconfigKey, PathKey, ContextKey, ContextClusterKey, contextUserKey, sourceKey, narrow.AccountKey, narrow.SubjectKey,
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

// The keys that say where a cluster is.
var (
	HostKey = spec.Key{Name: "host", Type: spec.Text, Help: "URL of the API server; `https://` may be left out"}
	caKey   = spec.Key{Name: "cluster_ca_certificate", Type: spec.PEM,
		Help: "CA that signed the server's certificate (default: the system's)"}
	serverNameKey = spec.Key{Name: "tls_server_name", Type: spec.Text,
		Help: "Name to expect on the server's certificate, when `host` is a forwarded port"}
	proxyKey = spec.Key{Name: "proxy_url", Type: spec.Text, SecretIf: hasLogin,
		Help: "HTTP, HTTPS or SOCKS5 proxy to the server. With a login it is a secret"}
	insecureKey  = spec.Key{Name: "insecure", Type: spec.Bool, Help: "Do not verify the server's certificate"}
	NamespaceKey = spec.Key{Name: "namespace", Type: spec.Text, Short: "n",
		Check: spec.Short(63, spec.Matches(`[a-z0-9]([-a-z0-9]*[a-z0-9])?`, "a namespace's name, in lower case")),
		Help:  "Namespace (default: the context's, else `default`)"}

	KubeconfigKey = spec.Key{Name: "kubeconfig", Type: spec.Document, Secret: true, Help: "Text of a kubeconfig"}
	PathKey       = spec.Key{Name: "config_path", Type: spec.Path, Flag: "kubeconfig",
		Help: "Path of a kubeconfig, or several as in KUBECONFIG"}
	ContextKey        = spec.Key{Name: "config_context", Type: spec.Text, Flag: "context", Help: "Context to use (default: the current one)"}
	ContextClusterKey = spec.Key{Name: "config_context_cluster", Type: spec.Text, Help: "Cluster to use in place of the context's"}
	contextUserKey    = spec.Key{Name: "config_context_auth_info", Type: spec.Text, Help: "User to use in place of the context's"}
	RequireContextKey = spec.Key{Name: "require_context", Type: spec.Bool, Scope: spec.Terraform,
		Help: "Fail if the kubeconfig has several contexts and `config_context` is unset"}
)

var addressKeys = []spec.Key{HostKey, caKey, serverNameKey, proxyKey, insecureKey, NamespaceKey}

// Named returns the keys by which s names a cluster itself, as against leaving that to its source.
func Named(s spec.Spec) []string { return s.Given(HostKey, KubeconfigKey, PathKey) }
