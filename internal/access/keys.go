package access

import (
	"slices"
	"strings"

	"github.com/kubemint/kubemint/internal/narrow"
	"github.com/kubemint/kubemint/internal/source"
	"github.com/kubemint/kubemint/internal/source/aks"
	"github.com/kubemint/kubemint/internal/source/eks"
	"github.com/kubemint/kubemint/internal/source/gke"
	"github.com/kubemint/kubemint/internal/source/incluster"
	"github.com/kubemint/kubemint/internal/source/infra"
	"github.com/kubemint/kubemint/internal/source/kubeuser"
	"github.com/kubemint/kubemint/internal/source/oidc"
	"github.com/kubemint/kubemint/internal/source/plugin"
	"github.com/kubemint/kubemint/internal/source/static"
	"github.com/kubemint/kubemint/internal/source/vault"
	"github.com/kubemint/kubemint/internal/spec"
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
	hostKey       = spec.Key{Name: "host", Type: spec.Text, Help: "URL of the API server; `https://` may be left out"}
	caKey         = spec.Key{Name: "cluster_ca_certificate", Type: spec.PEM, Help: "CA that signed the server's certificate (default: the system's)"}
	serverNameKey = spec.Key{Name: "tls_server_name", Type: spec.Text, Help: "Name to expect on the server's certificate, when `host` is a hop"}
	proxyKey      = spec.Key{Name: "proxy_url", Type: spec.Text, Help: "HTTP, HTTPS or SOCKS5 proxy to the server"}
	insecureKey   = spec.Key{Name: "insecure", Type: spec.Bool, Help: "Do not verify the server's certificate"}
	namespaceKey  = spec.Key{Name: "namespace", Type: spec.Text, Short: "n", Check: spec.Short(63, spec.Matches(`[a-z0-9]([-a-z0-9]*[a-z0-9])?`, "a namespace's name, in lower case")),
		Help: "Namespace (default: the context's, else `default`)"}

	textKey = spec.Key{Name: "kubeconfig", Type: spec.Document, Secret: true, Help: "Text of a kubeconfig"}
	pathKey = spec.Key{Name: "config_path", Type: spec.Path, Flag: "kubeconfig", Help: "Path of a kubeconfig, or several as in KUBECONFIG"}

	sourceKey = spec.Key{Name: "source", Type: spec.Text,
		Help: "Where credentials come from: " + sourceNames(sources, "`") + " (default: the one that the other keys fit)"}
)

// ContextKey also picks the context of a kubeconfig that `inspect` reads.
var ContextKey = spec.Key{Name: "config_context", Type: spec.Text, Flag: "context", Help: "Context to use (default: the current one)"}

// The keys that steer one call.
var (
	NameKey = spec.Key{Name: "name", Type: spec.Text, Check: spec.Short(160, spec.Matches(`\w[-.\w]*`, "letters, digits, dots, dashes and underscores, starting with none of . and -")),
		Help: "Name for the kubeconfig, whose path then survives rotated secrets. Use one name for one identity"}
	WaitKey = spec.Key{Name: "wait", Type: spec.Duration,
		Help: "How long to wait for the cluster to accept the credential, and for a tunnel's pod; `0` makes no contact (default `2m`)"}
	AfterKey = spec.Key{Name: "after", Type: spec.Anything,
		Help: "Ignored. Pass a computed value to put the read off until it is known"}
	IncludeKey = spec.Key{Name: "include_credentials", Type: spec.Bool,
		Help: "Add the credential itself to the result, and so to Terraform's state"}
	RequireContextKey = spec.Key{Name: "require_context", Type: spec.Bool,
		Help: "Fail if the kubeconfig has several contexts and `config_context` is unset"}
	RefuseKey = spec.Key{Name: "refuse_kube_env", Type: spec.Bool,
		Help: "Fail if a `KUBE_*` or `HELM_KUBE*` variable is set that clients would prefer to the recipe"}
)

// Schema holds every key of a query for cluster access.
var Schema = func() spec.Schema {
	t := spec.Schema{
		{Title: "Cluster", Keys: []spec.Key{hostKey, caKey, serverNameKey, proxyKey, insecureKey, namespaceKey}},
		{Title: "From a kubeconfig", Keys: []spec.Key{textKey, pathKey, ContextKey}},
		{Title: "Identity", Keys: []spec.Key{sourceKey, plugin.TimeoutKey}},
	}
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
		spec.Group{Title: "Narrowing, after any source", Keys: []spec.Key{narrow.AccountKey, narrow.SubjectKey, narrow.TTLKey}},
		spec.Group{Title: "Behaviour", PerCall: true, Keys: []spec.Key{NameKey, WaitKey, AfterKey, IncludeKey, RequireContextKey, RefuseKey}},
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
	keys := append(make([]spec.Key, 0, 64), hostKey, textKey, pathKey, ContextKey, sourceKey, narrow.AccountKey, narrow.SubjectKey)
	for _, kind := range sources {
		keys = append(keys, kind.Keys...)
	}
	return keys
}

// identityKeys returns the keys in s that belong to a source.
func identityKeys(s spec.Spec) []string {
	var names []string
	for _, kind := range sources {
		names = append(names, s.Given(kind.Keys...)...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// NamesAccess reports whether s says anything of a cluster or an identity, a context aside.
func NamesAccess(s spec.Spec) bool {
	return slices.ContainsFunc(s.Given(Selectors()...), func(name string) bool { return name != ContextKey.Name })
}

// StandsAlone reports whether s names an identity without the help of a kubeconfig.
func StandsAlone(s spec.Spec) bool {
	return !s.Has(ContextKey) && (len(identityKeys(s)) > 0 || s.Has(sourceKey) && s.Get(sourceKey) != kubeuser.Kind.Name)
}

// lasting returns the part of s that a recipe carries.
func lasting(s spec.Spec) spec.Spec { return Schema.Persistent().Only(s) }
