package environ

import (
	"encoding/json"
	"slices"

	"github.com/kubemint/kubemint/internal/base/spec"
)

// outerVar holds what ForChild took away.
const outerVar = "KUBEMINT_OUTER_ENV"

// kubeVars are the variables from which helm, and Terraform's kubernetes and helm providers,
// take a cluster or an identity. Each has the key that says the same, if there is one.
var kubeVars = [...]struct{ name, key string }{
	{"KUBE_CONFIG_PATH", "config_path"}, {"KUBE_CONFIG_PATHS", "config_path"}, {"KUBE_CTX", "config_context"},
	{"KUBE_CTX_AUTH_INFO", "config_context_auth_info"}, {"KUBE_CTX_CLUSTER", "config_context_cluster"},
	{"KUBE_HOST", "host"}, {"KUBE_INSECURE", "insecure"}, {"KUBE_TLS_SERVER_NAME", "tls_server_name"},
	{"KUBE_PROXY_URL", "proxy_url"}, {"KUBE_CLUSTER_CA_CERT_DATA", "cluster_ca_certificate"},
	{"KUBE_TOKEN", "token"}, {"KUBE_USER", ""}, {"KUBE_USERNAME", ""}, {"KUBE_PASSWORD", ""},
	{"KUBE_CLIENT_CERT_DATA", "client_certificate"}, {"KUBE_CLIENT_KEY_DATA", "client_key"},
	{"HELM_KUBETOKEN", "token"}, {"HELM_KUBEAPISERVER", "host"}, {"HELM_KUBECAFILE", "cluster_ca_certificate, with the file's text"},
	{"HELM_KUBETLS_SERVER_NAME", "tls_server_name"}, {"HELM_KUBEINSECURE_SKIP_TLS_VERIFY", "insecure"},
}

// KubeVars returns the names of the variables that lead those clients to a cluster or an identity.
func KubeVars() (names []string) {
	for _, v := range kubeVars {
		names = append(names, v.name)
	}
	return names
}

// KeyOfKubeVar returns the key that takes the value of one of KubeVars, or "".
func KeyOfKubeVar(name string) string {
	return kubeVars[slices.Index(KubeVars(), name)].key
}

// ForChild returns vars with the kubeconfig at path as the only way to a cluster.
func ForChild(vars Vars, path string) Vars {
	kept := withoutAccess(vars)
	taken := slices.DeleteFunc(slices.Clone(vars), func(entry string) bool { return slices.Contains(kept, entry) })
	return append(kept.Without(SpecVar), "KUBECONFIG="+path, "KUBE_CONFIG_PATH="+path, outerVar+"="+spec.JSON([]string(taken)))
}

// OfParent undoes ForChild for that kubeconfig's own recipe, whose spec or
// plugin may need the variables, and whose cache key covers them.
func OfParent(vars Vars) Vars {
	var taken []string
	if json.Unmarshal([]byte(vars.Get(outerVar)), &taken) != nil {
		return vars
	}
	return append(withoutAccess(vars), taken...)
}

func withoutAccess(vars Vars) Vars {
	return vars.Without(KubeVars()...).Without("KUBECONFIG", outerVar)
}
