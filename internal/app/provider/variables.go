package provider

import (
	"fmt"
	"slices"

	"github.com/kubemint/kubemint/internal/app/terraform"
	"github.com/kubemint/kubemint/internal/app/wiring"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/spec"
)

// checkVariables carries out refuse_kube_env. It also fails if a helm release depends on such a variable and none is set.
func checkVariables(settings spec.Spec, env environ.Environment, root *wiring.Module) error {
	unconfigured := root.Unconfigured()
	stray := terraform.StrayVariables(env)
	if len(stray) > 0 && settings.Bool(spec.RefuseKey) {
		remedy := terraform.MoveVariables(stray, "the kubemint provider block")
		if len(unconfigured) > 0 {
			remedy = missingBlock(unconfigured[0]) + "\n" + remedy
		}
		return terraform.ErrStray(stray).Fix("%s\nIf something else needs it, copy it all the same, and set refuse_kube_env = false.", remedy)
	}
	namingCluster := []string{"KUBE_CONFIG_PATH", "KUBE_CONFIG_PATHS", "KUBE_HOST", "HELM_KUBEAPISERVER", "KUBERNETES_SERVICE_HOST"}
	if slices.ContainsFunc(namingCluster, func(name string) bool { return env.Vars.Get(name) != "" }) {
		return nil
	}
	for _, resource := range unconfigured {
		if resource.LeavesState {
			return diagnose.Usage("the helm provider has no cluster, so it would drop its releases from the state").Fix("%s", missingBlock(resource))
		}
	}
	return nil
}

func missingBlock(resource wiring.Unconfigured) string {
	return fmt.Sprintf("%s:%d: %s %s", resource.File, resource.Line, resource.Problem, resource.Remedy)
}
