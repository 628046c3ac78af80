package session

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/kubemint/kubemint/internal/app/provider/clusterstate"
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

	st := testutil.Must(clusterstate.Parse(cluster.ID, cluster.KubeconfigPath, cluster.Settings))(t)
	a := testutil.Must(access.Open(t.Context(), testutil.Must(st.Complete(t.Context(), env, st.ForFlags(nil)))(t).Request))(t)
	if token := testutil.Must(a.Credential(t.Context()))(t).Token; token != "token-of-the-first-release" || a.Namespace != "apps" {
		t.Errorf("got the token %q and the namespace %q", token, a.Namespace)
	}
	r := testutil.Must(parseRef(plan.Ref))(t)
	address := clusterstate.Address(a)
	if r.Mode != Live || r.KubeconfigPath != st.Owner() || r.Cluster != address || st.Fingerprint() != address {
		t.Errorf("the ref %+v and the state %+v are not for %+v", r, st, address)
	}
}
