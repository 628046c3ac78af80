//go:build unix

package run

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/fsutil"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/cluster/access"
)

func signalsFrom(signals chan os.Signal) SignalsFunc {
	return func() (<-chan os.Signal, func()) { return signals, func() {} }
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestRunGivesAccessAndTakesItBack(t *testing.T) {
	cache := t.TempDir()
	vars := environ.Vars{"PATH=" + os.Getenv("PATH"), "KUBEMINT_STORE=file", "KUBEMINT_CACHE_DIR=" + cache, "KUBE_TOKEN=stray"}
	var out strings.Builder
	status, err := Run(t.Context(), Options{
		Command: []string{"sh", "-c", `echo "$KUBECONFIG" "$KUBEMINT_CONTEXT" "${KUBE_TOKEN-unset}"; grep -c made-up "$KUBECONFIG"; exit 7`},
		Request: access.Request{
			Spec: spec.Spec{"host": "127.0.0.1:1", "token": "made-up", "wait": "0s"}, Env: environ.Environment{Dir: t.TempDir(), Vars: vars},
		},
		Signals: signalsFrom(nil), Stdout: &out,
	})
	check(t, err)
	path, rest, _ := strings.Cut(out.String(), " ")
	if status != 7 || rest != "kubemint unset\n0\n" {
		t.Errorf("got %d and %q", status, rest)
	}
	_, err = os.Stat(filepath.Dir(path))
	secrets, _ := filepath.Glob(filepath.Join(cache, "secrets", "*"))
	if err == nil || len(secrets) > 0 {
		t.Errorf("%s or %v is left", path, secrets)
	}
}

func TestWaitPassesASignalOn(t *testing.T) {
	cmd := exec.Command("sh", "-c", "echo started; exec sleep 60")
	output, err := cmd.StdoutPipe()
	check(t, err)
	signals := make(chan os.Signal, 1)
	go func() {
		_, _ = bufio.NewReader(output).ReadString('\n')
		signals <- syscall.SIGTERM
	}()
	status, err := Wait(t.Context(), cmd, &fsutil.TempFiles{}, signalsFrom(signals))
	if err != nil || status != 128+int(syscall.SIGTERM) {
		t.Errorf("got %d, %v", status, err)
	}
}

func TestForwardsAreNamed(t *testing.T) {
	forwards, err := ParseForwards([]string{"DB=svc/db:15432:5432", "pod/a:http"})
	check(t, err)
	got := []string{forwards[0].variable, forwards[0].keys["local_port"], forwards[1].variable, forwards[1].keys["port"]}
	if !slices.Equal(got, []string{"DB", "15432", "KUBEMINT_FORWARD_2", "http"}) {
		t.Errorf("got %q", got)
	}
}

func TestTerragruntFlags(t *testing.T) {
	for args, want := range map[string]string{
		"run --log-level debug --working-dir a --config=b -- apply --source c": "--working-dir a --config=b",
		"apply -auto-approve --download-dir d plan":                            "--download-dir d",
		"run --all -- apply":               "refused",
		"stack run apply":                  "refused",
		"apply --source-update":            "refused",
		"apply --terragrunt-working-dir a": "refused",
	} {
		flags, err := terragruntFlags(strings.Fields(args), nil)
		got := strings.Join(flags, " ")
		if err != nil {
			got = "refused"
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", args, got, want)
		}
	}
}

func TestRootModule(t *testing.T) {
	env := environ.Environment{Dir: t.TempDir()}
	dir, err := RootModule(t.Context(), []string{"terraform", "-chdir=sub", "apply"}, env)
	if err != nil || dir != filepath.Join(env.Dir, "sub") {
		t.Errorf("got %s, %v", dir, err)
	}
	_, err = RootModule(t.Context(), []string{filepath.Join(env.Dir, "terragrunt"), "apply"}, env)
	if err == nil {
		t.Error("a Terragrunt that gave no answer was passed over")
	}
}

func TestADoubtfulFolderIsReported(t *testing.T) {
	for _, test := range []struct{ command, folders, want string }{
		{"terraform apply", "", ""},
		{"make apply", ".terraform", ""},
		{"make apply", "", "has not initialised"},
		{"make apply", ".terraform terragrunt.hcl", "Terragrunt works in a folder"},
		{"env A=b terragrunt apply", ".terraform", "Terragrunt works in a folder"},
		{"my-engine apply", ".terraform terragrunt.hcl .terragrunt-source-version", ""},
	} {
		env := environ.Environment{Dir: t.TempDir()}
		for name := range strings.FieldsSeq(test.folders) {
			check(t, os.Mkdir(env.Abs(name), 0o700))
		}
		err := checkRootModule(strings.Fields(test.command), env)
		if (err == nil) != (test.want == "") || err != nil && !strings.Contains(err.Error(), test.want) {
			t.Errorf("%+v: got %v", test, err)
		}
	}
}
