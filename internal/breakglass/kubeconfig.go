package breakglass

import (
	"context"
	"encoding/json"
	"os"
	"slices"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubemint/kubemint/internal/fsutil"
	"github.com/kubemint/kubemint/internal/spec"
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

// RestoreEnvironment gives this process the operator's environment again.
func RestoreEnvironment() {
	var was map[string]string
	_ = json.Unmarshal([]byte(os.Getenv(operatorVar)), &was)
	_ = os.Unsetenv(operatorVar)
	for name, value := range was {
		if _ = os.Unsetenv(name); value != "" {
			_ = os.Setenv(name, value)
		}
	}
}

func (s *session) publish(ctx context.Context, env *environment) error {
	own := s.desk.work(kubeconfigFile)
	return s.access.Publish(ctx, own, func(ctx context.Context, path string, data []byte) error {
		if path != own {
			return s.loans.Create(ctx, path, data)
		}
		config, err := clientcmd.Load(data)
		if err != nil {
			return err
		}
		for _, user := range config.AuthInfos {
			user.Exec.Args = slices.Concat([]string{"break-glass", CredentialCommand}, user.Exec.Args[1:])
			user.Exec.Env = append(user.Exec.Env, api.ExecEnvVar{Name: operatorVar, Value: spec.JSON(env.was)})
		}
		if data, err = clientcmd.Write(*config); err != nil {
			return err
		}
		return fsutil.Write(path, data)
	})
}
