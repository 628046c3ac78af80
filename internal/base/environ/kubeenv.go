package environ

import (
	"encoding/json"
	"slices"

	"github.com/kubemint/kubemint/internal/base/spec"
)

// outerVar holds what ForChild took away.
const outerVar = "KUBEMINT_OUTER_ENV"

// KubeVars are the variables from which helm, and Terraform's kubernetes and
// helm providers, take a cluster or an identity.
var KubeVars = []string{
	"KUBE_CONFIG_PATH", "KUBE_CONFIG_PATHS", "KUBE_CTX", "KUBE_CTX_AUTH_INFO", "KUBE_CTX_CLUSTER",
	"KUBE_HOST", "KUBE_INSECURE", "KUBE_TLS_SERVER_NAME", "KUBE_PROXY_URL", "KUBE_CLUSTER_CA_CERT_DATA",
	"KUBE_TOKEN", "KUBE_USER", "KUBE_USERNAME", "KUBE_PASSWORD", "KUBE_CLIENT_CERT_DATA", "KUBE_CLIENT_KEY_DATA",
	"HELM_KUBETOKEN", "HELM_KUBEAPISERVER", "HELM_KUBECAFILE", "HELM_KUBETLS_SERVER_NAME", "HELM_KUBEINSECURE_SKIP_TLS_VERIFY",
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
	return vars.Without(KubeVars...).Without("KUBECONFIG", outerVar)
}
