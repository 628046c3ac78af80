package session

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubemint/kubemint/internal/app/provider/clusterstate"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/base/store"
	"github.com/kubemint/kubemint/internal/base/text"
	"github.com/kubemint/kubemint/internal/testutil"
)

func storedSecrets(t *testing.T, settings Settings) []string {
	return testutil.Must(filepath.Glob(filepath.Join(settings.Env.Vars.Get(environ.CacheDirVar), "secrets", "*.json")))(t)
}

func storedToken(t *testing.T, settings Settings, st *clusterstate.State) string {
	t.Helper()
	return testutil.Must(st.Complete(t.Context(), settings.Env, st.ForFlags(nil)))(t).Spec["token"]
}

func TestSecretsAndPluginVariablesStayOutOfTheStateUnlessAskedFor(t *testing.T) {
	c := newCluster(t, "one")
	plugin := testutil.WriteFile(t, filepath.Join(t.TempDir(), "plugin"), `#!/bin/sh
echo '{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": "'$LOGIN'"}}'`)
	withPlugin := c.settings(t).with("env", `{"LOGIN":"`+goodToken+`"}`).with("command", plugin)
	delete(withPlugin.Spec, "token")
	withArgs := withPlugin.with("env", "").with("command", "/bin/sh").
		with("args", spec.JSON([]string{"-c", `LOGIN=$1 "$0"`, plugin, goodToken}))
	for key, settings := range map[string]Settings{"token": c.settings(t), "env": withPlugin, "args": withArgs} {
		st := save(t, settings)
		all := st.JSON() + plan(t, settings, st).ref + plan(t, settings.empty(), st).ref
		all += string(testutil.Must(os.ReadFile(settings.Env.Abs(st.KubeconfigPath)))(t))
		if strings.Contains(all, goodToken) {
			t.Errorf("the secret is in %s", all)
		}
		p := plan(t, settings.unknown("host", key), st)
		_ = answers(t, p.Session, p.ref, readOnly)

		// Another machine needs the value to be known in the block.
		other := settings
		other.Env = c.settings(t).Env
		fails(t, planError(t, other.unknown("host", key), st), key+", and this machine's store lacks it", "-target", "remember_secrets")
		p = plan(t, other.unknown("host"), st)
		_ = answers(t, p.Session, p.ref, readOnly)

		settings.RememberSecrets = true
		whole := plan(t, settings, st)
		if whole.pending != NothingPending {
			t.Error("remember_secrets plans a change")
		}
		other.Env = c.settings(t).Env
		p, err := tryPlan(t, other.unknown("host", key), whole.state)
		if key != "token" {
			fails(t, err, "only the state says to run")
			continue
		}
		check(t, err)
		_ = answers(t, p.Session, p.ref, readOnly)
	}
}

func TestTheBlocksSecretWinsOverTheStoredOne(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "one")
	settings := c.settings(t)
	st := save(t, settings)
	c.behind(func(r *http.Request) int {
		if r.Header.Get("Authorization") == "Bearer "+goodToken {
			t.Error("the stored token was sent")
		}
		return 0
	})
	p := plan(t, settings.with("token", goodToken+"-2").unknown("host"), st)
	_ = answers(t, p.Session, p.ref, readOnly)
}

func TestOneEntryHoldsTheNewestSecretAndGoesWithItsOwner(t *testing.T) {
	settings := newCluster(t, "one").settings(t)
	st := save(t, settings)
	for i := range 3 {
		p := plan(t, settings.with("token", fmt.Sprint(goodToken, i)), st)
		_, _, err := p.apply(t, settings.with("token", fmt.Sprint(goodToken, "-applied-", i)))
		check(t, err)
	}
	// A plan for another cluster stores nothing.
	fails(t, planError(t, settings.with("host", newCluster(t, "two").URL).with("token", goodToken+"-of-two"), st), "lead to another")
	if got := storedToken(t, settings, st); got != goodToken+"-applied-2" || len(storedSecrets(t, settings)) != 1 {
		t.Errorf("got %s, in %v", got, storedSecrets(t, settings))
	}

	copied := settings.with("token", goodToken+"-of-the-copy")
	copied.Env.Vars = append(copied.Env.Vars, "TF_WORKSPACE=copy")
	start(t, copied).Forget(plan(t, copied, st).state)
	testutil.Must(os.Stat(settings.Env.Abs(st.KubeconfigPath)))(t)
	if got := storedToken(t, settings, st); got != goodToken+"-applied-2" {
		t.Errorf("after a copied workspace's destroy, got %s", got)
	}

	start(t, settings).Forget(st)
	if _, err := os.Stat(settings.Env.Abs(st.KubeconfigPath)); err == nil || len(storedSecrets(t, settings)) > 0 {
		t.Errorf("the kubeconfig or %v is still there", storedSecrets(t, settings))
	}
}

func TestAStoredSecretNeverJoinsOtherSettings(t *testing.T) {
	settings := newCluster(t, "one").settings(t)
	st := save(t, settings)
	plan(t, settings.with("namespace", "other").with("token", goodToken+"-of-other"), st) // and never applied
	_, err := st.Complete(t.Context(), settings.Env, st.ForFlags(nil))
	fails(t, err, "this machine's store lacks it")
}

// States and stores hold this form, so every later version must read it.
func TestAStateOfTheFirstReleaseOpensAndGainsTheClustersIdentity(t *testing.T) {
	c := newCluster(t, "one")
	settings := c.settings(t)
	const path = ".terraform/kubemint/cluster-abcdefghijkl"
	record := fmt.Sprintf(`{"format":1,"spec":{"cluster_ca_certificate":%q,"host":%q},"withheld":["token"],`+
		`"cluster_key":%q,"host":%[2]q,"ca":%[1]q}`,
		settings.Spec["cluster_ca_certificate"], c.URL, save(t, c.settings(t)).ClusterKey)
	entry := store.Entry{Kind: store.Secrets, ID: text.Digest("kubemint_cluster", path, record)}
	check(t, store.Save(t.Context(), testutil.Must(store.ForEnv(settings.Env))(t), entry, spec.Spec{"token": goodToken}))
	st := testutil.Must(clusterstate.Parse("abcdefghijkl", path, record))(t)

	p := plan(t, settings.unknown(), st)
	_ = answers(t, p.Session, p.ref, readOnly)
	p = plan(t, settings, st)
	if p.pending != NothingPending || p.state.UID != "one" || p.state.ID != st.ID || p.state.KubeconfigPath != path {
		t.Errorf("got %+v, with an update planned: %q", p.state, p.pending)
	}
	start(t, settings).Forget(p.state)
	if left := storedSecrets(t, settings); len(left) > 0 {
		t.Errorf("%v is still there", left)
	}

	_, err := clusterstate.Parse(st.ID, path, strings.Replace(record, `"format":1`, `"format":2`, 1))
	fails(t, err, "a newer provider")
}
