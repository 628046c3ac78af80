package access

import (
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/cluster/hop"
)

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
	contextClusterKey = spec.Key{Name: "config_context_cluster", Type: spec.Text, Help: "Cluster to use in place of the context's"}
	contextUserKey    = spec.Key{Name: "config_context_auth_info", Type: spec.Text, Help: "User to use in place of the context's"}
	RequireContextKey = spec.Key{Name: "require_context", Type: spec.Bool, Scope: spec.Terraform,
		Help: "Fail if the kubeconfig has several contexts and `config_context` is unset"}
)

// clusterSchema holds those of them that a recipe carries.
var clusterSchema = spec.Schema{
	{Title: "Cluster", Keys: []spec.Key{HostKey, caKey, serverNameKey, proxyKey, insecureKey, NamespaceKey}},
	{Title: "From a kubeconfig", Keys: []spec.Key{KubeconfigKey, PathKey, ContextKey, contextClusterKey, contextUserKey}},
	{Title: "Through a bastion", Keys: hop.Keys},
}

// Named returns the keys by which s names a cluster itself, as against leaving that to its source.
func Named(s spec.Spec) []string { return s.Given(HostKey, KubeconfigKey, PathKey) }
