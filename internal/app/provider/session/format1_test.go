package session

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/kubemint/kubemint/internal/app/provider/memory"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/cluster/access"
	"github.com/kubemint/kubemint/internal/testutil"
)

// The first release's provider wrote the state and the store in testdata/format1.
func TestWhatTheFirstReleaseWroteOpensWhole(t *testing.T) {
	var state struct {
		Resources []struct {
			Instances []struct {
				Attributes struct {
					ID, Ref, Settings string
					KubeconfigPath    string `json:"kubeconfig_path"`
				}
			}
		}
	}
	check(t, json.Unmarshal(testutil.Must(os.ReadFile("testdata/format1/state.json"))(t), &state))
	plan, cluster := state.Resources[0].Instances[0].Attributes, state.Resources[1].Instances[0].Attributes
	cache := filepath.Join(t.TempDir(), "cache")
	for _, path := range testutil.Must(filepath.Glob("testdata/format1/store/secrets/*"))(t) {
		testutil.WriteFile(t, filepath.Join(cache, "secrets", filepath.Base(path)), string(testutil.Must(os.ReadFile(path))(t)))
	}
	env := environ.Environment{Dir: t.TempDir(), Vars: environ.Vars{environ.CacheDirVar + "=" + cache, environ.StoreVar + "=file"}}

	m := testutil.Must(memory.Parse(cluster.ID, cluster.KubeconfigPath, cluster.Settings))(t)
	a := testutil.Must(access.Open(t.Context(), testutil.Must(m.Complete(t.Context(), env, m.ForFlags(nil)))(t).Request))(t)
	if token := testutil.Must(a.Credential(t.Context()))(t).Token; token != "token-of-the-first-release" || a.Namespace != "apps" {
		t.Errorf("got the token %q and the namespace %q", token, a.Namespace)
	}
	r := testutil.Must(parseRef(plan.Ref))(t)
	if r.Mode != Live || r.KubeconfigPath != m.Owner() || r.Cluster != memory.Address(a) || m.Fingerprint() != memory.Address(a) {
		t.Errorf("the ref %+v and the memory %+v are not for %+v", r, m, memory.Address(a))
	}
}
