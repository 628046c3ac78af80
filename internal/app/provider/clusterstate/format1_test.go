//go:build unix

package clusterstate

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/recipe"
	"github.com/kubemint/kubemint/internal/cluster/access"
	"github.com/kubemint/kubemint/internal/testutil"
	"github.com/kubemint/kubemint/kubeconfig"
)

// The last release that kept a plugin's arguments in the state wrote the state, the store and
// the kubeconfig in testdata/format1-plugin. Only the kubeconfig's two absolute paths were changed.
func TestAStateARecipeAndAStoreWithAPluginsArgumentsOpenWhole(t *testing.T) {
	const fixtures = "testdata/format1-plugin/"
	env := newMachine(t)
	testutil.Check(t, os.CopyFS(env.Vars.Get(environ.CacheDirVar), os.DirFS(fixtures+"store")))
	testutil.WriteFile(t, env.Abs("sign-in"), `#!/bin/sh
printf '{"apiVersion": "client.authentication.k8s.io/v1beta1", "kind": "ExecCredential", "status": {"token": "%s"}}' "$1-$LOGIN"`)
	expectToken := func(r access.Request) *access.Access {
		t.Helper()
		a := open(t, r)
		token := testutil.Must(a.Credential(t.Context()))(t).Token
		if !strings.HasPrefix(token, "admin-eyJ") || !strings.HasSuffix(token, "_fbwJo") {
			t.Errorf("got the token %q", token)
		}
		return a
	}

	context := testutil.Must(kubeconfig.Load([]string{fixtures + "kubeconfig"}, ""))(t)
	saved := testutil.Must(recipe.Parse(context.User.Exec.Args, access.RecipeSchema))(t)
	saved.Dir = env.Dir
	expectToken(testutil.Must(access.FromRecipe(t.Context(), saved, env))(t))

	var state struct {
		Resources []struct {
			Instances []struct {
				Attributes struct {
					ID, Settings   string
					KubeconfigPath string `json:"kubeconfig_path"`
				}
			}
		}
	}
	testutil.Check(t, json.Unmarshal(testutil.Must(os.ReadFile(fixtures+"state.json"))(t), &state))
	cluster := state.Resources[2].Instances[0].Attributes
	st := testutil.Must(Parse(cluster.ID, cluster.KubeconfigPath, cluster.Settings))(t)
	a := expectToken(testutil.Must(st.Complete(t.Context(), env, st.ForFlags(nil)))(t).Request)
	if st.JSON() != cluster.Settings || st.UID == "" || !st.Fingerprint().Same(Address(a)) {
		t.Errorf("got %s", st.JSON())
	}

	// The next refresh takes the arguments out of the state, and the saved recipe goes on working.
	next := st.Of(a, Address(a), false)
	testutil.Check(t, next.Owner().Keep(t.Context(), a))
	if next.Spec["args"] != "" || next.UID != st.UID {
		t.Errorf("got %s", next.JSON())
	}
	expectToken(testutil.Must(next.Complete(t.Context(), env, next.ForFlags(nil)))(t).Request)
	expectToken(testutil.Must(access.FromRecipe(t.Context(), saved, env))(t))
}
