//go:build unix

package access_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/fsutil"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/cluster/access"
	"github.com/kubemint/kubemint/internal/cluster/kube"
	"github.com/kubemint/kubemint/internal/serve/publish"
	"github.com/kubemint/kubemint/internal/testutil"
)

func newEnv(t *testing.T) environ.Environment {
	return environ.Environment{Dir: t.TempDir(), Vars: environ.Vars{environ.CacheDirVar + "=" + t.TempDir(), environ.StoreVar + "=file"}}
}

func open(t *testing.T, env environ.Environment, query spec.Spec) (*access.Access, error) {
	s := testutil.Must(access.Schema.Parse(query))(t)
	return access.Open(t.Context(), access.Request{Spec: s.With(spec.Spec{"wait": "0s"}), Env: env})
}

func kubeconfig(server, user string) string {
	return fmt.Sprintf(`{current-context: c, contexts: [{name: c, context: {cluster: c, user: u}}],
		clusters: [{name: c, cluster: {server: %q, insecure-skip-tls-verify: true}}], users: [{name: u, user: {%s}}]}`, server, user)
}

// apiServer says who sent a request. A token that it mints says who asked for it, and for how long.
func apiServer(w http.ResponseWriter, r *http.Request) {
	who := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	if as := r.Header.Get("Impersonate-User"); as != "" {
		who += "-as-" + as + strings.Join(r.Header.Values("Impersonate-Group"), "+")
	}
	if who == "revoked" {
		w.WriteHeader(http.StatusUnauthorized)
	}
	var asked struct {
		Spec struct{ ExpirationSeconds int }
	}
	_ = json.NewDecoder(r.Body).Decode(&asked)
	fmt.Fprintf(w, `{"kind": "APIVersions", "who": %q,
		"status": {"token": "from-%[1]s-for-%d", "expirationTimestamp": "2999-01-01T00:00:00Z"}}`,
		who, asked.Spec.ExpirationSeconds)
}

func expectUser(t *testing.T, a *access.Access, want string) {
	t.Helper()
	if got, err := kube.Get[struct{ Who string }](t.Context(), a.Client(), "/api"); got.Who != want || err != nil {
		t.Errorf("the server sees %q, %v; want %q", got.Who, err, want)
	}
}

func written(t *testing.T, a *access.Access) string {
	path := a.Request().Env.Abs("generated")
	testutil.Check(t, publish.Kubeconfig(t.Context(), a, path, publish.Options{Write: fsutil.Keep}))
	return path
}

func TestNarrowingOverARecipeForTheSameAccountKeepsItsOwnLifetime(t *testing.T) {
	server, env := testutil.APIServer(t, apiServer).Server, newEnv(t)
	inner := spec.Spec{"kubeconfig": kubeconfig(server, "token: admin"), "service_account": "a/b", "ttl": "24h"}
	path := written(t, testutil.Must(open(t, env, inner))(t))
	for want, outer := range map[string]spec.Spec{
		"from-admin-for-86400":               {},
		"from-admin-for-600":                 {"service_account": "a/b", "ttl": "10m"},
		"from-admin-for-3600":                {"service_account": "a/b"},
		"from-from-admin-for-86400-for-3600": {"service_account": "a/other"},
	} {
		expectUser(t, testutil.Must(open(t, env, outer.With(spec.Spec{"config_path": path})))(t), want)
	}
}

func TestARecipeThatLeadsToItselfIsRefused(t *testing.T) {
	env := newEnv(t)
	testutil.WriteFile(t, env.Abs("loop"), kubeconfig("https://a.invalid",
		"exec: {apiVersion: client.authentication.k8s.io/v1beta1, command: kubemint, args: [credential, --kubeconfig=loop]}"))
	_, err := open(t, env, spec.Spec{"config_path": "loop"})
	testutil.Fails(t, err, 2, "leads back to itself")
}

func TestAClientSeesARotatedFile(t *testing.T) {
	server, env := testutil.APIServer(t, apiServer).Server, newEnv(t)
	path := testutil.WriteFile(t, env.Abs("config"), kubeconfig(server, "token: revoked"))
	a := testutil.Must(open(t, env, spec.Spec{"config_path": path}))(t)
	testutil.Check(t, a.Client().Authenticate(t.Context()))
	testutil.WriteFile(t, path, kubeconfig(server, "token: rotated"))
	expectUser(t, a, "rotated")

	for want, change := range map[string]string{
		"the server is now":      kubeconfig("https://other.invalid", "token: other"),
		"no longer impersonates": kubeconfig(server, "token: admin, as: viewer"),
	} {
		testutil.WriteFile(t, path, change)
		a.Transport().Reset()
		testutil.Fails(t, a.Client().Authenticate(t.Context()), 1, want)
	}
}

func TestImpersonationIsCarriedOrRefused(t *testing.T) {
	server, env := testutil.APIServer(t, apiServer).Server, newEnv(t)
	source := spec.Spec{"config_path": testutil.WriteFile(t, env.Abs("config"),
		kubeconfig(server, "token: admin, as: viewer, as-groups: [g]"))}
	a := testutil.Must(open(t, env, source))(t)
	expectUser(t, a, "admin-as-viewerg")
	_, err := a.Credential(t.Context())
	testutil.Fails(t, err, 2, "cannot carry", "kubemint_endpoint")
	expectUser(t, testutil.Must(open(t, env, source.With(spec.Spec{"as": "other"})))(t), "admin-as-otherg")

	narrowed := testutil.Must(open(t, env, source.With(spec.Spec{"service_account": "a/b"})))(t)
	expectUser(t, narrowed, "from-admin-as-viewerg-for-3600")
	testutil.Must(narrowed.Credential(t.Context()))(t)

	generated := spec.Spec{"config_path": written(t, a)}
	written(t, a) // it is still ours to replace
	expectUser(t, testutil.Must(open(t, env, generated))(t), "admin-as-viewerg")
	testutil.WriteFile(t, source["config_path"], kubeconfig(server, "token: admin, as: nobody"))
	_, err = open(t, env, generated)
	testutil.Fails(t, err, 1, "no longer impersonates")
}

func TestAnHTTPServerGetsNoCredential(t *testing.T) {
	server, env := httptest.NewServer(http.HandlerFunc(apiServer)), newEnv(t)
	defer server.Close()
	for _, s := range []spec.Spec{{"host": server.URL}, {"kubeconfig": kubeconfig(server.URL, "token: admin")}} {
		a := testutil.Must(open(t, env, s))(t)
		expectUser(t, a, "")
		expectUser(t, testutil.Must(open(t, env, spec.Spec{"config_path": written(t, a)}))(t), "")
		_, err := open(t, env, s.With(spec.Spec{"service_account": "a/b"}))
		testutil.Fails(t, err, 2, "no credential is sent")
	}
}

func TestAPipeIsReadOnceAndThenIsAnInlineSecret(t *testing.T) {
	server := testutil.APIServer(t, apiServer).Server
	for content, s := range map[string]spec.Spec{
		kubeconfig(server, "token: piped"): {"config_path": "pipe"},
		"piped\n":                          {"token_file": "pipe", "host": server, "insecure": "true"},
	} {
		env := newEnv(t)
		testutil.Check(t, syscall.Mkfifo(env.Abs("pipe"), 0o600))
		go func() { _ = os.WriteFile(env.Abs("pipe"), []byte(content), 0) }()
		a := testutil.Must(open(t, env, s))(t)
		testutil.Check(t, os.Remove(env.Abs("pipe")))
		expectUser(t, a, "piped")
		path := written(t, a)
		if text := testutil.Must(fsutil.ReadText(path))(t); strings.Contains(text, "piped") {
			t.Errorf("the secret is in:\n%s", text)
		}
		expectUser(t, testutil.Must(open(t, env, spec.Spec{"config_path": path}))(t), "piped")
	}
}

func TestAdviceFitsAClusterThatIsGone(t *testing.T) {
	s := spec.Spec{"host": fmt.Sprint("127.0.0.1:", testutil.FreePort()), "token": "t", "wait": "100ms"}
	a := testutil.Must(access.Open(t.Context(), access.Request{Spec: s, Env: newEnv(t)}))(t)
	testutil.Fails(t, a.Wait(t.Context()), 1, "If the cluster is gone for good", "state rm")
}

func TestAnInterruptedWaitGivesItsLastCause(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	var asked atomic.Int32
	server := testutil.APIServer(t, func(w http.ResponseWriter, _ *http.Request) {
		if asked.Add(1) == 2 {
			interrupt()
		}
		w.WriteHeader(http.StatusServiceUnavailable)
	})
	s := spec.Spec{"host": server.Server, "insecure": "true", "token": "t"}
	err := testutil.Must(access.Open(ctx, access.Request{Spec: s, Env: newEnv(t)}))(t).Wait(ctx)
	testutil.Fails(t, err, 1, "interrupted while waiting", "503")
}
