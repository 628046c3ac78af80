package terraform

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kubemint/kubemint/internal/auth/source/kubeuser"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/fsutil"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/cluster/access"
	"github.com/kubemint/kubemint/internal/cluster/narrow"
	"github.com/kubemint/kubemint/kubeconfig"
)

// CheckKubeEnv carries out refuse_kube_env.
func CheckKubeEnv(s spec.Spec, env environ.Environment) error {
	stray := StrayVariables(env)
	if len(stray) == 0 || !s.Bool(spec.RefuseKey) {
		return nil
	}
	return ErrStray(stray).Fix("%s\nIf something else needs it, copy it all the same, set {refuse_kube_env} = false, "+
		"and give the providers every setting in the module's `kubernetes` output.", MoveVariables(stray, "kubemint's settings"))
}

// Overridden returns an error if a variable gives the providers or helm a fixed
// credential: with one, they do not run an exec block.
func Overridden(r access.Request) error {
	vars := r.Env.Vars
	overrides := func(name, what string) error {
		return diagnose.Failure("%s %s, which silently disables exec in the providers", name, what).
			Fix("%s", MoveVariables([]string{name}, "kubemint's settings"))
	}
	for _, name := range []string{"KUBE_TOKEN", "KUBE_CLIENT_CERT_DATA", "KUBE_USER", "KUBE_USERNAME", "HELM_KUBETOKEN"} {
		if vars.Get(name) != "" {
			return overrides(name, "holds a static credential")
		}
	}
	// The providers may as well read the file themselves if its user is the identity.
	harmless := access.Paths(r.Spec.Get(access.PathKey), r.Env)
	if narrow.Asked(r.Spec) || len(access.SourceKeys(r.Spec)) > 0 {
		harmless = nil
	}
	for _, name := range []string{"KUBE_CONFIG_PATHS", "KUBE_CONFIG_PATH"} {
		paths := access.Paths(vars.Get(name), r.Env)
		if len(paths) == 0 || slices.Equal(paths, harmless) {
			continue
		}
		c, err := kubeconfig.Load(paths, vars.Get("KUBE_CTX"))
		if err == nil && kubeuser.Static(&c.User) != "" {
			return overrides(name, "names a kubeconfig with a "+kubeuser.Static(&c.User))
		}
	}
	return nil
}

// StrayVariables returns the variables that are set, and that clients would prefer to a recipe or an endpoint.
func StrayVariables(env environ.Environment) []string {
	return slices.DeleteFunc(environ.KubeVars(), func(name string) bool {
		value := env.Vars.Get(name)
		if name == "KUBE_CONFIG_PATH" {
			// One of ours, as `run` sets, holds only an exec block, which the provider's own replaces.
			if data, err := fsutil.Read(env.Abs(value)); err == nil && kubeconfig.Rendered(data) {
				return true
			}
		}
		return value == ""
	})
}

// ErrStray returns the failure for stray variables, without a remedy.
func ErrStray(stray []string) *diagnose.Error {
	return diagnose.Usage("the environment sets %s, which helm or the providers would use in place of this identity",
		strings.Join(stray, ", "))
}

// MoveVariables returns the remedy for stray variables. kubemint reads none of them, so
// a user who only unset one could land in another context, or act as another user.
func MoveVariables(stray []string, place string) string {
	var moves []string
	for _, name := range stray {
		if key := environ.KeyOfKubeVar(name); key != "" {
			moves = append(moves, name+" as "+key)
		}
	}
	if len(moves) == 0 {
		return "Unset it. API servers no longer take a password."
	}
	return fmt.Sprintf("It may be what chooses the cluster or the user now. So first copy each value into %s, unless that "+
		"setting is there already: %s. Then unset the variable.", place, strings.Join(moves, ", "))
}
