package publish_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/fsutil"
	"github.com/kubemint/kubemint/internal/base/recipe"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/cluster/access"
	"github.com/kubemint/kubemint/internal/serve/publish"
	"github.com/kubemint/kubemint/internal/testutil"
	"github.com/kubemint/kubemint/kubeconfig"
)

// host is never contacted.
const host = "https://127.0.0.1:1"

func newEnv(t *testing.T) environ.Environment {
	vars := environ.Vars{environ.CacheDirVar + "=" + filepath.Join(t.TempDir(), "cache"), environ.StoreVar + "=file"}
	return environ.Environment{Dir: t.TempDir(), Vars: vars, Executable: "/no/kubemint"}
}

func open(t *testing.T, env environ.Environment, s spec.Spec) *access.Access {
	a := testutil.Must(access.Open(t.Context(), access.Request{Spec: spec.Spec{"wait": "0s"}.With(s), Env: env}))(t)
	t.Cleanup(a.Close)
	return a
}

// tokenOf does what a client does with a context of a written kubeconfig.
func tokenOf(t *testing.T, env environ.Environment, path, name string) (string, error) {
	t.Helper()
	c := testutil.Must(kubeconfig.Load([]string{path}, name))(t)
	r, err := access.FromRecipe(t.Context(), testutil.Must(recipe.Parse(c.User.Exec.Args, access.RecipeSchema))(t), env)
	if err != nil {
		return "", err
	}
	a, err := access.OpenIdentity(t.Context(), r)
	if err != nil {
		return "", err
	}
	minted, err := a.Credential(t.Context())
	return minted.Token, err
}

func TestAKubeconfigHoldsNoSecretAndLeadsBackToItsIdentity(t *testing.T) {
	env := newEnv(t)
	path := env.Abs("out")
	a := open(t, env, spec.Spec{"host": host, "token": "the-secret", "as": "viewer", "namespace": "apps"})
	testutil.Check(t, publish.Kubeconfig(t.Context(), a, path, publish.Options{Write: fsutil.Keep}))
	c := testutil.Must(kubeconfig.Load([]string{path}, ""))(t)
	text := testutil.Must(fsutil.ReadText(path))(t)
	if strings.Contains(text, "the-secret") || c.User.Impersonate != "viewer" || c.Namespace != "apps" {
		t.Errorf("got %s", text)
	}
	if token := testutil.Must(tokenOf(t, env, path, ""))(t); token != "the-secret" {
		t.Errorf("the recipe gives %q", token)
	}
	_, err := tokenOf(t, newEnv(t), path, "")
	testutil.Fails(t, err, 1, "not stored on this machine")
}

func TestWithheldKeysAndARouteStayOutOfWhatAClientIsGiven(t *testing.T) {
	a := open(t, newEnv(t), spec.Spec{"host": host, "token": "t", "tls_server_name": "withheld", "proxy_url": "http://me:login@127.0.0.1:1"})
	cluster, made := publish.ForClient(a, publish.Options{SecretsID: "entry", Withheld: []string{"tls_server_name"}, RelayPort: 20001})
	args := made.Args(access.RecipeSchema)
	if all := fmt.Sprint(args, cluster.ProxyURL); strings.Contains(all, "withheld") || strings.Contains(all, "login") {
		t.Errorf("got %s", all)
	}
	if !slices.Contains(args, "--secrets=entry") || cluster.ProxyURL != recipe.RelayURL(20001) {
		t.Errorf("got %q and the proxy %s", args, cluster.ProxyURL)
	}
}

func TestNoFileIsWrittenOverSomeoneElsesOrForARejectedCredential(t *testing.T) {
	env, options := newEnv(t), publish.Options{Write: fsutil.Keep}
	theirs := testutil.WriteFile(t, env.Abs("theirs"), "notes")
	err := publish.Write(t.Context(), open(t, env, spec.Spec{"host": host, "token": "t"}), theirs, options)
	testutil.Fails(t, err, 1, "stays as it is")

	server := testutil.APIServer(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) })
	rejected := open(t, env, spec.Spec{"host": server.Server, "cluster_ca_certificate": string(server.CA), "token": "t", "wait": "1s"})
	testutil.Fails(t, publish.Kubeconfig(t.Context(), rejected, env.Abs("out"), options), 1, "401")
	if _, err := os.Stat(env.Abs("out")); err == nil || testutil.Must(fsutil.ReadText(theirs))(t) != "notes" {
		t.Error("a file was written")
	}
}

func TestEachContextGetsItsOwnRecipeAndABrokenOneFailsOnlyWhenUsed(t *testing.T) {
	env := newEnv(t)
	testutil.WriteFile(t, env.Abs("config"), `{current-context: b, clusters: [{name: c, cluster: {server: "`+host+`"}}],
contexts: [{name: a, context: {cluster: c, user: a}}, {name: b, context: {cluster: c, user: b}}, {name: x, context: {cluster: c, user: x}}],
users: [{name: a, user: {token: of-a}}, {name: b, user: {token: of-b}}, {name: x, user: {tokenFile: missing}}]}`)
	r, path := access.Request{Spec: spec.Spec{"config_path": "config"}, Env: env}, env.Abs("out")
	if current := testutil.Must(publish.AllContexts(t.Context(), r, path, publish.Options{Write: fsutil.Keep}))(t); current != "b" {
		t.Errorf("the current context is %s", current)
	}
	for _, name := range []string{"a", "b"} {
		if token := testutil.Must(tokenOf(t, env, path, name))(t); token != "of-"+name {
			t.Errorf("the context %s gives %s", name, token)
		}
	}
	_, err := tokenOf(t, env, path, "x")
	testutil.Fails(t, err, 2, "missing")
}

// Allocation stands in for time. The second kubeconfig has recipes that lead to the first.
func TestTheWorkForAllContextsIsLinear(t *testing.T) {
	allocated := func(contexts int) uint64 {
		env := newEnv(t)
		text := `{clusters: [{name: c, cluster: {server: "` + host + `"}}], users: [{name: u, user: {token: t}}], contexts: [`
		for i := range contexts {
			text += fmt.Sprintf("{name: c%d, context: {cluster: c, user: u}},", i)
		}
		testutil.WriteFile(t, env.Abs("config"), text+"]}")
		return testutil.Allocated(func() {
			for _, path := range []string{"config", "config.all"} {
				r := access.Request{Spec: spec.Spec{"config_path": path}, Env: env}
				testutil.Must(publish.AllContexts(t.Context(), r, env.Abs(path+".all"), publish.Options{Write: fsutil.Keep}))(t)
			}
		})
	}
	if few, many := allocated(20), allocated(200); many > 15*few {
		t.Errorf("20 contexts take %d bytes, and 200 take %d", few, many)
	}
}
