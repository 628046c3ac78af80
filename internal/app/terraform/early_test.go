package terraform

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/cluster/access"
	"github.com/kubemint/kubemint/internal/testutil"
)

func read(t *testing.T, env environ.Environment, queries ...spec.Spec) (map[string]string, error) {
	query := spec.Spec{}
	for _, more := range queries {
		query = query.With(more)
	}
	s := testutil.Must(WithReadKeys(access.Schema).Parse(query))(t)
	result, _, err := Read(t.Context(), access.Request{Spec: s, Env: env})
	return result.Map(), err
}

// countedCluster returns a query for a server, and the numbers of its requests and of those with a credential.
func countedCluster(t *testing.T) (query spec.Spec, all, signed *atomic.Int32) {
	all, signed = new(atomic.Int32), new(atomic.Int32)
	c := testutil.APIServer(t, func(w http.ResponseWriter, r *http.Request) {
		all.Add(1)
		if r.Header.Get("Authorization") != "" {
			signed.Add(1)
		}
		fmt.Fprint(w, `{"kind": "APIVersions"}`)
	})
	return spec.Spec{"host": c.Server, "cluster_ca_certificate": string(c.CA), "token": "t"}, all, signed
}

var early = spec.Spec{"allow_unresolved": "true"}

func TestAnEarlyReadIsUnresolvedForWhatIsNotThere(t *testing.T) {
	live, _, _ := countedCluster(t)
	for name, query := range map[string]spec.Spec{
		"a missing file":      {"config_path": "missing"},
		"a missing context":   {"kubeconfig": config("a.invalid", "token: t"), "config_context": "new"},
		"a dead server":       {"host": fmt.Sprint("127.0.0.1:", testutil.FreePort()), "token": "t", "wait": "100ms"},
		"a recreated cluster": live.With(spec.Spec{"cluster_ca_certificate": testutil.Must(testutil.NewCA())(t).Certificate}),
	} {
		if result, err := read(t, newEnv(t), query, early); err != nil || result["resolved"] != "false" || result["exec_args"] != "" {
			t.Errorf("%s: got %v, %v", name, result, err)
		}
	}
}

func TestAnEarlyReadSendsNoCredentialAndWithoutWaitNothing(t *testing.T) {
	query, all, signed := countedCluster(t)
	for i, wait := range []string{"0", "1m"} {
		result := testutil.Must(read(t, newEnv(t), query, early, spec.Spec{"wait": wait}))(t)
		if result["resolved"] != "true" || int(all.Load()) != i || signed.Load() != 0 {
			t.Errorf("with wait %s: %d requests, %d with the token, and %v", wait, all.Load(), signed.Load(), result)
		}
	}
}

func TestTheKubeconfigIsReadyOnceALateReadHasWrittenIt(t *testing.T) {
	query, _, _ := countedCluster(t)
	env := newEnv(t)
	first := testutil.Must(read(t, env, query, early))(t)
	if _, err := os.Stat(first["kubeconfig_path"]); err == nil || first["kubeconfig_ready"] != "false" {
		t.Errorf("the early read wrote the kubeconfig, or says so: %v", first)
	}
	late := testutil.Must(read(t, env, query, spec.Spec{"expect_settings": first["settings_id"]}))(t)
	again := testutil.Must(read(t, env, query, early))(t)
	for name, value := range late {
		if again[name] != value || again["kubeconfig_ready"] != "true" {
			t.Fatalf("the early read gives %v, and the late one %v", again, late)
		}
	}
}

func TestALateReadRefusesAnotherClusterWithoutContact(t *testing.T) {
	old, _, _ := countedCluster(t)
	next, requests, _ := countedCluster(t)
	planned := testutil.Must(read(t, newEnv(t), old, early))(t)
	_, err := read(t, newEnv(t), next, spec.Spec{"expect_settings": planned["settings_id"]})
	testutil.Fails(t, err, 1, "Apply again")
	if requests.Load() != 0 {
		t.Error("the other cluster was contacted")
	}
}

func TestAnExecBlockThatCannotCarryTheIdentityFailsThePlan(t *testing.T) {
	query := spec.Spec{"kubeconfig": config("a.invalid", "token: t, as: viewer"), "wait": "0"}
	testutil.Must(read(t, newEnv(t), query))(t)
	for _, which := range []spec.Spec{early, {}} {
		_, err := read(t, newEnv(t), query, which, spec.Spec{"require_exec": "true"})
		testutil.Fails(t, err, 2, "kubemint_endpoint", "require_exec = false")
	}
	_, err := read(t, newEnv(t), query, spec.Spec{"include_credentials": "true"})
	testutil.Fails(t, err, 2, "cannot carry")
}

func TestAResultHasTheCredentialOnlyIfAsked(t *testing.T) {
	if _, has := (Result{}).Map()["token"]; has {
		t.Error("a default result has a token")
	}
	if got := (Result{Credential: &credential.Credential{Token: "t"}}).Map(); got["token"] != "t" || got["expires_at"] != "" {
		t.Errorf("got %v", got)
	}
}

// The recipe reaches argv and the plan's output, and the ephemeral modules keep the query out of the state.
func TestWithANameNoOtherMachineCanTestGuessesAgainstAResult(t *testing.T) {
	query, _, _ := countedCluster(t)
	for name, portable := range map[string]bool{"": true, "prod": false} {
		here := testutil.Must(read(t, newEnv(t), query, spec.Spec{"name": name}))(t)
		env := newEnv(t)
		env.Dir = filepath.Dir(filepath.Dir(filepath.Dir(here["kubeconfig_path"])))
		there := testutil.Must(read(t, env, query, spec.Spec{"name": name}))(t)
		if (here["exec_args"] == there["exec_args"]) != portable {
			t.Errorf("with the name %q: got %s and %s", name, here["exec_args"], there["exec_args"])
		}
	}
}
