// Package kubeenv keeps from a command the variables that would lead it to another cluster or identity.
package kubeenv

import (
	"encoding/json"
	"slices"

	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/spec"
)

// outerVar holds what Child took away.
const outerVar = "KUBEMINT_OUTER_ENV"

// Names are the variables from which helm, and Terraform's kubernetes and
// helm providers, take a cluster or an identity.
var Names = []string{
	"KUBE_CONFIG_PATH", "KUBE_CONFIG_PATHS", "KUBE_CTX", "KUBE_CTX_AUTH_INFO", "KUBE_CTX_CLUSTER",
	"KUBE_HOST", "KUBE_INSECURE", "KUBE_TLS_SERVER_NAME", "KUBE_PROXY_URL", "KUBE_CLUSTER_CA_CERT_DATA",
	"KUBE_TOKEN", "KUBE_USER", "KUBE_USERNAME", "KUBE_PASSWORD", "KUBE_CLIENT_CERT_DATA", "KUBE_CLIENT_KEY_DATA",
	"HELM_KUBETOKEN", "HELM_KUBEAPISERVER", "HELM_KUBECAFILE", "HELM_KUBETLS_SERVER_NAME", "HELM_KUBEINSECURE_SKIP_TLS_VERIFY",
}

// Child returns vars with the kubeconfig at path as the only way to a cluster.
func Child(vars environ.Vars, path string) environ.Vars {
	kept := withoutAccess(vars)
	taken := slices.DeleteFunc(slices.Clone(vars), func(entry string) bool { return slices.Contains(kept, entry) })
	return append(kept.Without(environ.SpecVar), "KUBECONFIG="+path, "KUBE_CONFIG_PATH="+path, outerVar+"="+spec.JSON([]string(taken)))
}

// Outer undoes Child for that kubeconfig's own recipe, whose spec or
// plugin may need the variables, and whose cache key covers them.
func Outer(vars environ.Vars) environ.Vars {
	var taken []string
	if json.Unmarshal([]byte(vars.Get(outerVar)), &taken) != nil {
		return vars
	}
	return append(withoutAccess(vars), taken...)
}

func withoutAccess(vars environ.Vars) environ.Vars {
	return vars.Without(Names...).Without("KUBECONFIG", outerVar)
}
