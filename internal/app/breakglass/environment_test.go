package breakglass

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/kubemint/kubemint/internal/app/breakglass/stack"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/spec"
)

func TestTheRunnerSetsNothingReserved(t *testing.T) {
	runner := map[string]string{"AWS_SECRET_ACCESS_KEY": "secret", "TF_VAR_x": "1", "ENVIRONMENT": "prod",
		"NUL": "a\x00b", "HUGE": strings.Repeat("x", maxVariable)}
	for _, name := range []string{"PATH", "Path", "HOME", "LD_PRELOAD", "DYLD_INSERT_LIBRARIES", "BASH_ENV",
		"BASH_FUNC_ls%%", "ENV", "PROMPT_COMMAND", "https_proxy",
		"KUBECONFIG", "KUBE_HOST", "KUBEMINT_SPEC", "TF_CLI_ARGS_init", "TF_LOG_PATH", "GIT_SSH_COMMAND",
		"TFENV_REMOTE", "MISE_DATA_DIR", "TOFU_CPU_PROFILE", "SSLKEYLOGFILE", "RPS1", "VIMINIT", "PATH=x", ""} {
		runner[name] = "theirs"
	}
	env := newEnvironment(environ.Vars{}, "kubeconfig")
	notes := env.addRunner(&stack.Module{Env: runner}, "home")
	if got := slices.Sorted(maps.Keys(env.was)); !slices.Equal(got, []string{"AWS_SECRET_ACCESS_KEY", "ENVIRONMENT", "TF_VAR_x"}) {
		t.Errorf("it set %q", got)
	}
	if shown := spec.JSON(env.was) + strings.Join(notes, ""); strings.Contains(shown, "secret") || strings.Contains(shown, "theirs") {
		t.Errorf("a value would reach the kubeconfig or the terminal: %s", shown)
	}
}
