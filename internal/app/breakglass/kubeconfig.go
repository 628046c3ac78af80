package breakglass

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/serve/publish"
)

// Inside, the environment holds the runner's cloud credentials and perhaps its
// home folder. A plugin such as `aws eks get-token` would sign in with those. So
// the kubeconfig's recipe runs through a command that first puts back the
// operator's own.
const (
	// CredentialCommand is that command, below break-glass. No object has such a name.
	CredentialCommand = "_credential"
	operatorVar       = "KUBEMINT_OPERATOR_ENV"
)

// OperatorVars returns what CredentialCommand must set, to have the operator's environment
// again. An empty value stands for a variable that was not set.
func OperatorVars(inside environ.Vars) map[string]string {
	var was map[string]string
	_ = json.Unmarshal([]byte(inside.Get(operatorVar)), &was)
	vars := map[string]string{operatorVar: ""}
	maps.Copy(vars, was)
	return vars
}

func (s *session) publish(ctx context.Context, env *environment) error {
	return publish.Kubeconfig(ctx, s.access, s.workDir.path(kubeconfigFile), publish.Options{
		Write: s.tempFiles.Create, ForChild: true,
		Adjust: func(exec *api.ExecConfig) {
			exec.Args = slices.Concat([]string{"break-glass", CredentialCommand}, exec.Args[1:])
			exec.Env = append(exec.Env, api.ExecEnvVar{Name: operatorVar, Value: spec.JSON(env.was)})
		},
	})
}
