package access

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/kubemint/kubemint/internal/diagnose"
	"github.com/kubemint/kubemint/internal/environ"
	"github.com/kubemint/kubemint/internal/fsutil"
	"github.com/kubemint/kubemint/internal/narrow"
	"github.com/kubemint/kubemint/internal/source/kubeuser"
	"github.com/kubemint/kubemint/internal/spec"
	"github.com/kubemint/kubemint/kubeconfig"
)

// outerVar holds what `run` took from its child's environment.
const outerVar = "KUBEMINT_OUTER_ENV"

// kubeVars are the variables from which helm, and Terraform's kubernetes and
// helm providers, take a cluster or an identity.
var kubeVars = []string{
	"KUBE_CONFIG_PATH", "KUBE_CONFIG_PATHS", "KUBE_CTX", "KUBE_CTX_AUTH_INFO", "KUBE_CTX_CLUSTER",
	"KUBE_HOST", "KUBE_INSECURE", "KUBE_TLS_SERVER_NAME", "KUBE_PROXY_URL", "KUBE_CLUSTER_CA_CERT_DATA",
	"KUBE_TOKEN", "KUBE_USER", "KUBE_USERNAME", "KUBE_PASSWORD", "KUBE_CLIENT_CERT_DATA", "KUBE_CLIENT_KEY_DATA",
	"HELM_KUBETOKEN", "HELM_KUBEAPISERVER", "HELM_KUBECAFILE", "HELM_KUBETLS_SERVER_NAME", "HELM_KUBEINSECURE_SKIP_TLS_VERIFY",
}

// CheckKubeEnv carries out refuse_kube_env.
func CheckKubeEnv(s spec.Spec, place environ.Environment) error {
	if !s.Bool(RefuseKey) {
		return nil
	}
	return StrayVariables(place)
}

// Overridden returns an error if a variable gives the providers or helm a fixed
// credential: with one, they do not run an exec block.
func Overridden(r Request) error {
	env := r.Env.Vars
	overrides := func(name, what string) error {
		return diagnose.Failure("%s %s, which silently disables exec in the providers", name, what).Fix("Unset %s where Terraform runs.", name)
	}
	for _, name := range []string{"KUBE_TOKEN", "KUBE_CLIENT_CERT_DATA", "KUBE_USER", "KUBE_USERNAME", "HELM_KUBETOKEN"} {
		if env.Get(name) != "" {
			return overrides(name, "holds a static credential")
		}
	}
	// The providers may as well read the file themselves if its user is the identity.
	harmless := configPaths(r)
	if narrow.Asked(r.Spec) || len(identityKeys(r.Spec)) > 0 {
		harmless = nil
	}
	for _, name := range []string{"KUBE_CONFIG_PATHS", "KUBE_CONFIG_PATH"} {
		other := Request{Spec: spec.Spec{pathKey.Name: env.Get(name)}, Env: r.Env}
		if paths := configPaths(other); len(paths) > 0 && !slices.Equal(paths, harmless) {
			if c, err := kubeconfig.Load(paths, env.Get("KUBE_CTX")); err == nil && kubeuser.Static(&c.User) != "" {
				return overrides(name, "names a kubeconfig with a "+kubeuser.Static(&c.User))
			}
		}
	}
	return nil
}

// StrayVariables returns an error if any variable is set that clients would prefer to a recipe.
func StrayVariables(place environ.Environment) error {
	stray := slices.DeleteFunc(slices.Clone(kubeVars), func(name string) bool {
		value := place.Vars.Get(name)
		if name == "KUBE_CONFIG_PATH" {
			// One of ours, as `run` sets, holds only an exec block, which the provider's own replaces.
			if data, err := fsutil.Read(place.Abs(value)); err == nil && kubeconfig.Rendered(data) {
				return true
			}
		}
		return value == ""
	})
	if len(stray) == 0 {
		return nil
	}
	return diagnose.Usage("the environment sets %s, which helm or the providers would use in place of this identity", strings.Join(stray, ", ")).
		Fix("Unset it. If something else needs it, set refuse_kube_env = false and give the providers every setting in the module's `kubernetes` output.")
}

// ChildEnv returns env with the kubeconfig at path as the only way to a cluster.
func ChildEnv(env environ.Vars, path string) environ.Vars {
	kept := withoutAccess(env)
	taken := slices.DeleteFunc(slices.Clone(env), func(entry string) bool { return slices.Contains(kept, entry) })
	return append(kept.Without(SpecVar), "KUBECONFIG="+path, "KUBE_CONFIG_PATH="+path, outerVar+"="+spec.JSON([]string(taken)))
}

// outerEnv undoes ChildEnv for that kubeconfig's own recipe, whose spec or
// plugin may need the variables, and whose cache key covers them.
func outerEnv(env environ.Vars) environ.Vars {
	var taken []string
	if json.Unmarshal([]byte(env.Get(outerVar)), &taken) != nil {
		return env
	}
	return append(withoutAccess(env), taken...)
}

func withoutAccess(env environ.Vars) environ.Vars {
	return env.Without(kubeVars...).Without("KUBECONFIG", outerVar)
}
