package doctor

import (
	"context"
	"os/exec"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubemint/kubemint/internal/base/diagnose"
)

func (e *exam) kubeconfig(context.Context) (string, error) {
	name := e.access.Request().Pin.Context
	if name == "" {
		return "", skip("none is used")
	}
	err := e.access.UserProblem()
	if files := e.access.UserFiles(); err == nil && len(files) > 0 {
		err = asKubectlReads(files, name)
	}
	return "context " + name, err
}

// asKubectlReads finds the mistakes in a kubeconfig that kubemint tolerates, and other clients do not.
func asKubectlReads(files []string, name string) error {
	const remedy = "kubemint copes with that, but kubectl and the providers do not. " +
		"Fix the file, or give them the one that `kubemint kubeconfig` writes."
	raw, err := (&clientcmd.ClientConfigLoadingRules{Precedence: files}).Load()
	if err != nil {
		// The parser's message may quote a secret.
		return diagnose.Failure("client-go cannot parse the kubeconfig: check its indentation and encoding").Fix(remedy)
	}
	config, err := clientcmd.NewNonInteractiveClientConfig(*raw, name, &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	if err == nil {
		_, err = rest.TransportFor(config)
	}
	switch {
	case err != nil:
		return diagnose.Failure("client-go refuses the kubeconfig: %s", err.Error()).Fix(remedy)
	case !strings.Contains(config.Host, "://"):
		return diagnose.Failure("the kubeconfig's server lacks https://, so clients send no credential").Fix(remedy)
	case config.BearerTokenFile == "" && strings.ContainsAny(config.BearerToken, "\r\n"):
		return diagnose.Failure("the kubeconfig's token has a line break around it").Fix(remedy)
	case config.ExecProvider == nil:
		return nil
	}
	if _, err := exec.LookPath(config.ExecProvider.Command); err != nil {
		return diagnose.Failure("the kubeconfig's command cannot be run: %w", err).Fix("Put it on PATH, or correct its path.")
	}
	if config.ExecProvider.InteractiveMode == api.AlwaysExecInteractiveMode {
		return warning{diagnose.Failure("interactiveMode is Always, so clients without a terminal refuse to run the plugin").
			Fix("Set it to IfAvailable.")}
	}
	return nil
}
