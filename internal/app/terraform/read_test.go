package terraform

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/fsutil"
	"github.com/kubemint/kubemint/internal/base/recipe"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/cluster/access"
	"github.com/kubemint/kubemint/internal/serve/publish"
	"github.com/kubemint/kubemint/internal/testutil"
	"github.com/kubemint/kubemint/kubeconfig"
)

type raw = map[string]string

func newEnv(t *testing.T) environ.Environment {
	return environ.Environment{Dir: t.TempDir(),
		Vars: environ.Vars{environ.CacheDirVar + "=" + t.TempDir(), environ.StoreVar + "=file", "PATH=" + os.Getenv("PATH")}}
}

func tryOpen(ctx context.Context, env environ.Environment, query raw) (*access.Access, error) {
	s, err := access.Schema.Parse(query)
	if err != nil {
		return nil, err
	}
	s[spec.WaitKey.Name] = "0s"
	return access.Open(ctx, access.Request{Spec: s, Env: env})
}

func open(t *testing.T, env environ.Environment, query raw) *access.Access {
	t.Helper()
	a, err := tryOpen(t.Context(), env, query)
	if err != nil {
		t.Fatal(err)
	}
	return a
}

func config(server, user string) string {
	return `{current-context: c, contexts: [{name: c, context: {cluster: c, user: u}}],
clusters: [{name: c, cluster: {server: "` + server + `"}}], users: [{name: u, user: {` + user + `}}]}`
}

func TestBadSpecsExitTwoAndNameTheKey(t *testing.T) {
	ca, err := testutil.NewCA()
	if err != nil {
		t.Fatal(err)
	}
	const secret = "SECRET-SECRET-SECRET-SECRET"
	good := func(pairs ...string) raw {
		query := raw{"host": "a.invalid", "token": secret}
		for pair := range slices.Chunk(pairs, 2) {
			query[pair[0]] = pair[1]
		}
		return query
	}
	for _, tc := range []struct {
		query raw
		want  string
	}{
		{good("hots", "x"), `Did you mean "host"?`},
		{good("context", "x"), `Did you mean "config_context"?`},
		{good("zzzzzzzz", "x"), "help keys"},
		{good("host", ""), "names no cluster"},
		{good("host", "http://a.invalid"), "host must be an https URL"},
		{good("host", "https://me:"+secret+"@a.invalid"), "host must be a URL"},
		{good("host", "a.invalid:70000"), "host must be a URL"},
		{good("token", " "), "names no identity"},
		{good("token", "Bearer "+secret), "token holds a space"},
		{good("token", secret+"\n"+secret), "token must be one line"},
		{good("token_env", "X"), "token and token_env say the same thing"},
		{good("token", "", "token_env", "UNSET"), "token_env names is empty or not set"},
		{good("token", "", "token_file", "token"), "token_file: cannot read"},
		{good("token", "", "token_file", "."), "not a regular file"},
		{good("command", "true"), "command and token belong to different sources"},
		{good("source", "exec"), "source exec does not take token"},
		{good("source", "exek"), "source must be one of"},
		{good("token", "", "source", "kubeconfig"), "neither kubeconfig nor config_path"},
		{good("token", "", "args", `["x"]`), "command is missing"},
		{good("token", "", "command", "no-such-plugin --key "+secret), "arguments belong in args"},
		{good("args", secret), "args must be a JSON list"},
		{good("env", `{"A": ["`+secret+`"]}`), "env must be a JSON object"},
		{good("api_version", "v2"), "api_version must be"},
		{good("cluster_ca_certificate", "ca.crt"), "cluster_ca_certificate must be PEM"},
		{good("cluster_ca_certificate", ca.Certificate+ca.Key), "cluster_ca_certificate holds a private key"},
		{good("cluster_ca_certificate", ca.Certificate, "insecure", "true"), "exclude each other"},
		{good("client_certificate", ca.Certificate), "client_certificate: a client certificate and its key"},
		{good("client_certificate", ca.Certificate+ca.Key), "client_certificate holds a private key"},
		{good("proxy_url", "ftp://a.invalid"), "proxy_url must be"},
		{good("proxy_url", "http://me:12/"+secret+"@a.invalid"), "percent-encoded"},
		{good("insecure", "yes"), "insecure must be true or false"},
		{good("wait", "30 min"), "wait must be a duration"},
		{good("name", "../x"), "name must be"},
		{good("namespace", "a/b"), "namespace must be"},
		{good("service_account", "a/../b"), "service_account must be namespace/name"},
		{good("service_account", "a/b", "ttl", "1m"), "ttl must be at least 10m"},
		{good("ttl", "1h"), "ttl is set without service_account"},
		{good("config_context", "c"), "config_context is set without"},
		{raw{"source": "in-cluster"}, "KUBERNETES_SERVICE_HOST"},
		{raw{"kubeconfig": "a", "config_path": "b"}, "each name a kubeconfig"},
		{raw{"kubeconfig": "~/.kube/config"}, "config_path its path"},
		{raw{"kubeconfig": "users:\n- token: \"" + secret}, "breaks at line"},
		{raw{"config_path": config("a", "token: "+secret)}, "config_path must be one line"},
		{raw{"kubeconfig": config("a", "token: t"), "config_context": "d"}, `choose from ["c"]`},
		{raw{"kubeconfig": strings.Replace(config("a", "token: t"), "contexts: [", "contexts: [{name: d}, ", 1), "require_context": "true"},
			"config_context is missing"},
		{raw{"kubeconfig": config("", "token: t")}, "host must be"},
		{raw{"kubeconfig": config("a", "")}, "neither a token nor"},
		{raw{"kubeconfig": config("a", "token: t, as-groups: [viewers]")}, "without a user"},
		{raw{"kubeconfig": config("a", "auth-provider: {name: azure}")}, "auth-provider"},
		{raw{"kubeconfig": config("a", "username: me, password: "+secret)}, "username and password"},
	} {
		_, err := tryOpen(t.Context(), newEnv(t), tc.query)
		if err == nil {
			t.Errorf("%v was accepted", tc.query)
			continue
		}
		if report := diagnose.Explain(err); report.ExitCode() != 2 || !strings.Contains(report.String(), tc.want) ||
			strings.Contains(report.String(), "SECRET") {
			t.Errorf("%v: want exit code 2 and %q; got %d and %s", tc.query, tc.want, report.ExitCode(), report)
		}
	}
}

func TestFileNames(t *testing.T) {
	name := func(name, server, token string) string {
		return fileName(open(t, newEnv(t), raw{"name": name, "kubeconfig": config(server, "token: "+token)}), "")
	}
	// Terraform's state holds these paths, so they must never change.
	for got, want := range map[string]string{name("", "dev", "old"): "0c5fe586a4b752278a72bd0356e3a663",
		name("app", "dev", "old"): "app-4512f5f6ca3a81ed"} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	if name("app", "dev", "old") != name("app", "dev", "new") {
		t.Error("a named path changes with the secret")
	}
	if name("", "dev", "old") == name("", "dev", "new") || name("app", "dev", "old") == name("app", "prod", "old") {
		t.Error("two identities or clusters share a path")
	}
}

func TestTwoIdentitiesWithOneNameHaveTheirOwnKubeconfigs(t *testing.T) {
	// A token is its user's name, a dash and a serial number.
	server := testutil.APIServer(t, func(w http.ResponseWriter, r *http.Request) {
		user, serial, _ := strings.Cut(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), "-")
		info := fmt.Sprintf(`{"username": %q}`, user)
		switch {
		case user == "eks":
			info = fmt.Sprintf(`{"username": "role/session-%s", "uid": "aws-iam-authenticator:1:ROLE"}`, serial)
		case user == "old" && r.Method == http.MethodPost:
			w.WriteHeader(http.StatusNotFound)
		}
		fmt.Fprintf(w, `{"kind": "APIVersions", "status": {"userInfo": %s}}`, info)
	})
	env := newEnv(t)
	path := func(token string) string {
		s := spec.Spec{"name": "app", "host": server.Server, "insecure": "true", "token": token}
		late, _, err := Read(t.Context(), access.Request{Spec: s, Env: env})
		testutil.Check(t, err)
		early, _, err := Read(t.Context(), access.Request{Spec: s.With(spec.Spec{EarlyKey.Name: "true"}), Env: env})
		if err != nil || early.KubeconfigPath != late.KubeconfigPath || !early.Early.KubeconfigReady {
			t.Errorf("the reads give %s and %s, and %v", early.KubeconfigPath, late.KubeconfigPath, err)
		}
		return late.KubeconfigPath
	}
	admin := path("admin-1")
	if path("viewer-1") == admin || follow(t, admin, env).Spec["token"] != "admin-1" || path("old-1") == path("old-2") {
		t.Error("two identities share a kubeconfig")
	}
	if path("admin-2") != admin || path("eks-1") != path("eks-2") {
		t.Error("a named path changes with a rotated secret")
	}
}

func TestNamedPathsDifferByAllButSecrets(t *testing.T) {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	data := t.TempDir()
	path := func(root, profile, role, secret string) string {
		return kubeconfigPath(open(t, environ.Environment{Dir: filepath.Join(data, "..", root), Vars: environ.Vars{"TF_DATA_DIR=" + data}}, raw{
			"name": "app", "host": "a.invalid", "command": self,
			"env": spec.JSON(raw{"PROFILE": profile, "API_KEY": secret}), "args": spec.JSON([]string{role, "--password=" + secret}),
		}), "")
	}
	base := path("one", "viewer", "reader", "old")
	if path("one", "viewer", "reader", "new") != base {
		t.Error("the path changes with the secret")
	}
	for _, other := range []string{path("two", "viewer", "reader", "old"), path("one", "admin", "reader", "old"),
		path("one", "viewer", "writer", "old")} {
		if other == base {
			t.Error("two identities share a path")
		}
	}
}

// Whatever text a plugin's settings hold, the kubeconfig leads back to the same
// spec, and shows nothing that looks secret.
func TestRecipesSurviveAnyText(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	pieces := []string{"-", "--", "=", " ", "\n", `"`, "'", `\`, "#", ": ", "${x}", "é", "\u2028", "null", "0x1", "a"}
	text := func() (s string) {
		for range random.IntN(5) {
			s += pieces[random.IntN(len(pieces))]
		}
		return s
	}
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	env := newEnv(t)
	for range 100 {
		args := [][]string{{text(), text()}, {"--api-key", "SECRET" + text()}, {"--password=SECRET"}, {"https://me:SECRET@host"},
			{"-c", "login --pin SECRET"},
			{"-H", "X-Vault-Token: SECRET"}, {"-c", "curl -H 'Authorization: Bearer SECRET-SECRET'"},
			{"-d", "grant_type=client_credentials&client_secret=SECRET"}, {"-u", "me:SECRET"}, {"-d", `{"password": "SECRET"}`}}[random.IntN(10)]
		vars := []raw{{"REGION": text()}, {"AWS_SECRET_ACCESS_KEY": "SECRET" + text()}, {"LOGIN": "SECRET"}}[random.IntN(3)]
		a := open(t, env, raw{"host": "a.invalid", "command": self, "args": spec.JSON(args), "env": spec.JSON(vars)})
		path := kubeconfigPath(a, "")
		if err := publish.Kubeconfig(t.Context(), a, path, publish.Options{Write: fsutil.Keep}); err != nil {
			t.Fatal(err)
		}
		if data, _ := os.ReadFile(path); strings.Contains(string(data), "SECRET") {
			t.Fatalf("a secret is in:\n%s", data)
		}
		if got, want := follow(t, path, env).Spec, access.RecipeSchema.Only(a.Request().Spec); !maps.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	}
}

func follow(t *testing.T, path string, env environ.Environment) access.Request {
	t.Helper()
	c, err := kubeconfig.Load([]string{path}, "")
	if err != nil {
		t.Fatal(err)
	}
	parsed, err := recipe.Parse(c.User.Exec.Args, access.RecipeSchema)
	if err != nil {
		t.Fatal(err)
	}
	r, err := access.FromRecipe(t.Context(), parsed, env)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// A plan saved by format 1 holds such a recipe, and the module its spec.
func TestFormat1RecipeOpens(t *testing.T) {
	env := newEnv(t)
	env.Vars = append(env.Vars, "TF_PLUGIN_MAGIC_COOKIE=1",
		environ.SpecVar+"="+spec.JSON(raw{"kubeconfig": config("dev", "token: example"), "namespace": "apps", "wait": "1m"}))
	r := follow(t, filepath.Join("testdata", "format1.kubeconfig"), env)
	a, err := access.Open(t.Context(), r)
	if err != nil {
		t.Fatal(err)
	}
	c, err := a.Credential(t.Context())
	if err != nil || c.Token != "example" || a.Namespace != "apps" || r.Pin.Server != "dev" || r.Env.Dir != env.Dir {
		t.Errorf("token %q, namespace %q, pin %v, root %q, error %v", c.Token, a.Namespace, r.Pin, r.Env.Dir, err)
	}
}

func TestPublishSparesOtherFiles(t *testing.T) {
	env := newEnv(t)
	path := env.Abs("config")
	if err := fsutil.Write(path, []byte(config("dev", "token: t"))); err != nil {
		t.Fatal(err)
	}
	for _, query := range []raw{{"config_path": path}, {"host": "a.invalid", "token": "t"}} {
		err := publish.Kubeconfig(t.Context(), open(t, env, query), path, publish.Options{Write: fsutil.Keep})
		if data, _ := os.ReadFile(path); err == nil || string(data) != config("dev", "token: t") {
			t.Errorf("%v: error %v, and the file holds %s", query, err, data)
		}
	}
}
