//go:build unix

package stackstate

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/testutil"
)

// resource returns a kubemint_cluster, each of whose instances is given by the fields beside its attributes.
func resource(module, name string, instances map[string]string) string {
	var list []string
	for id, fields := range instances {
		list = append(list, fmt.Sprintf(`{%s "attributes": {"id": %q, "settings": "{\"format\": 1}"}}`, fields, id))
	}
	return fmt.Sprintf(`{"module": %q, "mode": "managed", "type": "kubemint_cluster", "name": %q, "instances": [%s]}`,
		module, name, strings.Join(list, ","))
}

func state(resources ...string) []byte {
	return []byte(`{"resources": [` + strings.Join(resources, ",") + `]}`)
}

func TestAClusterIsChosenByItsModule(t *testing.T) {
	several := state(
		resource("module.cluster", "this", map[string]string{"plain": "", "deposed": `"deposed": "00000001",`}),
		resource(`module.each["eu"]`, "this", map[string]string{"each": ""}),
		resource("module.own", "second", map[string]string{"named": ""}),
		resource("", "root", map[string]string{"first": `"index_key": 0,`, "second": `"index_key": 1,`}),
		`{"mode": "data", "type": "kubemint_cluster", "name": "data", "instances": [{"attributes": {"id": 1}}]}`,
	)
	for name, want := range map[string]string{"cluster": "plain", `each["eu"]`: "each", "own.second": "named", "root1": "second"} {
		if got := testutil.Must(choose(several, name))(t).ID; got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
	for _, name := range []string{"", "data"} {
		_, err := choose(several, name)
		testutil.Fails(t, err, 2, "Choose from cluster")
	}
	if got := testutil.Must(choose(state(resource("", "only", map[string]string{"only": ""})), ""))(t).ID; got != "only" {
		t.Errorf("the only cluster is %s", got)
	}
}

func TestAStateWithoutAUsableClusterIsExplained(t *testing.T) {
	newer := strings.Replace(resource("", "a", map[string]string{"a": ""}), `: 1}`, `: 2}`, 1)
	for text, want := range map[string]string{
		"":                   "has no kubemint_cluster",
		string(state()):      "has no kubemint_cluster",
		"Welcome!\n{}":       "something other than a state",
		string(state(newer)): "a newer provider",
	} {
		_, err := choose([]byte(text), "")
		testutil.Fails(t, err, 1, want)
	}
}

// stack returns a root module with these files, on a machine whose engines are one script.
func stack(t *testing.T, script string, engines []string, files map[string]string) environ.Environment {
	vars := environ.Vars{"PATH=" + t.TempDir(), "TF_CLI_ARGS=-input=false", "API_TOKEN=a-secret-value"}
	env := environ.Environment{Dir: t.TempDir(), Vars: vars}
	for _, engine := range engines {
		testutil.WriteFile(t, filepath.Join(env.Vars.Get("PATH"), engine), "#!/bin/sh\n"+script)
	}
	for name, text := range files {
		testutil.WriteFile(t, env.Abs(name), text)
	}
	return env
}

func TestTheStacksOwnEnginePullsTheState(t *testing.T) {
	all := []string{"terraform", "tofu", "terragrunt"}
	for _, test := range []struct {
		engines []string
		files   map[string]string
		want    string
	}{
		{all, nil, "terraform state pull"},
		{[]string{"tofu"}, nil, "tofu state pull"},
		{all, map[string]string{".terraform.lock.hcl": `provider "registry.opentofu.org/a/b" {}`}, "tofu state pull"},
		{all, map[string]string{"terragrunt.hcl": ""}, "terragrunt run --no-color --non-interactive -- state pull"},
	} {
		env := stack(t, `echo "${0##*/} $* $TF_CLI_ARGS"`, test.engines, test.files)
		if got := string(testutil.Must(pull(t.Context(), engineFor(env), env))(t)); got != test.want+" -no-color\n" {
			t.Errorf("got %q, want %q", got, test.want)
		}
	}
}

func TestAFailedPullIsQuotedWithoutSecrets(t *testing.T) {
	env := stack(t, `echo "the backend rejects $API_TOKEN" >&2; exit 1`, []string{"terraform"}, nil)
	_, _, err := Find(t.Context(), env, "")
	testutil.Fails(t, err, 1, "the backend rejects [redacted]")

	_, _, err = Find(t.Context(), stack(t, "", nil, map[string]string{".terraform.lock.hcl": "#"}), "")
	testutil.Fails(t, err, 2, "terraform, which is not on PATH")
}
