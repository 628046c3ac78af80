package environ_test

import (
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/testutil"
)

func TestReadTakesEachForm(t *testing.T) {
	key := spec.Key{Name: "token", Type: spec.Text, Secret: true}
	env := environ.Environment{Dir: t.TempDir(), Vars: environ.Vars{"T=old", "T=value"}}
	testutil.WriteFile(t, env.Abs("file"), "\ufeffvalue\r\n")
	for _, s := range []spec.Spec{{"token": "value"}, {"token_file": "file"}, {"token_env": "T"}} {
		if got, err := env.Read(s, key); got != "value" {
			t.Errorf("%v: got %q, %v", s, got, err)
		}
	}
	_, err := env.Read(spec.Spec{"token_file": "abcdef.0123"}, key)
	testutil.Fails(t, err, 2, "token_file: cannot read "+env.Dir)
	if strings.Contains(err.Error(), "abcdef") {
		t.Errorf("a token given in place of its file is repeated: %v", err)
	}
}

func TestLookPathUsesTheEnvironmentsOwnPath(t *testing.T) {
	name := map[bool]string{true: "tool.exe", false: "tool"}[runtime.GOOS == "windows"]
	env := environ.Environment{Dir: t.TempDir(), Vars: environ.Vars{"PATH=bin"}}
	want := testutil.WriteFile(t, env.Abs(filepath.Join("bin", name)), "")
	if got, err := env.LookPath("tool"); err == nil {
		t.Errorf("a relative entry of PATH led to %s", got)
	}
	env.Vars = append(env.Vars, "PATH="+filepath.Dir(want))
	for _, name := range []string{"tool", "./bin/tool"} {
		if got, err := env.LookPath(name); got != want {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}
