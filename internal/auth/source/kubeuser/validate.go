package kubeuser

import (
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/base/diagnose"
)

// Static names the fixed credential of a user, or returns "".
func Static(user *api.AuthInfo) string {
	switch {
	case user.Token != "" || user.TokenFile != "":
		return "static token"
	case user.ClientCertificate != "" || len(user.ClientCertificateData) > 0:
		return "client certificate"
	case user.Username != "":
		return "username"
	}
	return ""
}

// Validate returns what keeps kubectl and the providers from running a user's plugin.
func Validate(user *api.AuthInfo) error {
	switch exec := user.Exec; {
	case exec == nil:
		return nil
	case Static(user) != "":
		return diagnose.Failure("the kubeconfig's user has a %s beside its exec block, which silently disables exec", Static(user)).
			Fix("Remove it from that user, so that the plugin runs.")
	case exec.APIVersion == "client.authentication.k8s.io/v1alpha1":
		return diagnose.Failure("the kubeconfig's exec block has apiVersion v1alpha1, which was removed in Kubernetes 1.24").
			Fix("Upgrade the plugin, and set apiVersion to %s.", credential.V1beta1)
	case exec.APIVersion != credential.V1 && exec.APIVersion != credential.V1beta1:
		return diagnose.Failure("the kubeconfig's exec block has apiVersion %.60q, which no client knows", exec.APIVersion).
			Fix("Set apiVersion to %s.", credential.V1beta1)
	case exec.InteractiveMode == "":
		return diagnose.Failure("the kubeconfig's exec block has apiVersion v1 without interactiveMode, which clients refuse").
			Fix("Add `interactiveMode: IfAvailable` to it.")
	}
	return nil
}
