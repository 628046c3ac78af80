//go:build unix

package e2e

import (
	"encoding/base64"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/e2e/lab"
	"github.com/kubemint/kubemint/internal/testutil"
)

func TestEverySourceReachesTheClusterAsItsUser(t *testing.T) {
	t.Parallel()
	c, m := sharedCluster(t), newMachine(t)
	token, pair := c.token("token-user"), must(c.CA.Issue("certificate-user", time.Hour))(t)
	m = m.with("TOKEN=" + token)
	m.write("token", token+"\r\n")
	m.write("conf/key.pem", pair.Key)
	m.write("conf/cert.pem", pair.Certificate)
	b64 := func(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) }
	inline := c.kubeconfig(&api.AuthInfo{Token: token})
	secrets := append(c.secrets(), strings.Split(pair.Key, "\n")[1], b64(pair.Key))

	for name, tc := range map[string]struct {
		query query
		user  string
	}{
		"token":      {c.query("token", token), "token-user"},
		"token_file": {c.query("token_file", "token"), "token-user"},
		"token_env":  {c.query("token_env", "TOKEN"), "token-user"},
		"a cloud's spellings": {query{"host": c.Address(), "cluster_ca_certificate": b64(c.CA.Certificate),
			"client_certificate": b64(pair.Certificate), "client_key": b64(pair.Key)}, "certificate-user"},
		"exec": {c.query("command", "lab", "args", `["token", "exec-user", "1h", "mints"]`, "env",
			query{lab.SecretVar: c.Secret}.String()), "exec-user"},
		"kubeconfig":        {query{"kubeconfig": inline}, "token-user"},
		"base64 kubeconfig": {query{"kubeconfig": b64(inline)}, "token-user"},
		"its token file":    {query{"kubeconfig": c.kubeconfig(&api.AuthInfo{TokenFile: "token"})}, "token-user"},
		"its relative files": {query{"config_path": m.write("conf/config",
			c.kubeconfig(&api.AuthInfo{ClientCertificate: "cert.pem", ClientKey: "key.pem"}))}, "certificate-user"},
		"its plugin":        {query{"kubeconfig": c.kubeconfig(c.Plugin("plugin-user", time.Hour, "mints"))}, "plugin-user"},
		"its user replaced": {query{"config_path": "conf/config", "token": token}, "token-user"},
		"certificate and token, as on AKS": {query{"kubeconfig": c.kubeconfig(&api.AuthInfo{
			Token: "opaque", ClientCertificateData: []byte(pair.Certificate), ClientKeyData: []byte(pair.Key)})}, "certificate-user"},
	} {
		t.Run(name, func(t *testing.T) {
			m := m
			m.t = t
			result := m.external(tc.query).result()
			path := result["kubeconfig_path"]
			equal(t, "the user, from another folder", m.in("elsewhere").whoami(path).ok(), tc.user)
			equal(t, "host", result["host"], c.Host())
			equal(t, "CA", result["cluster_ca_certificate"], c.CA.Certificate)
			equal(t, "relpath", m.path(result["kubeconfig_relpath"]), path)
			equal(t, "mode", must(os.Stat(path))(t).Mode(), 0o600)
			lacks(t, "the result or the kubeconfig", result.String()+contents(path), secrets...)

			m.wipe()
			equal(t, "the result after a wipe", m.external(tc.query).result(), result)
		})
	}
}

func TestExternalIgnoresAmbientSettings(t *testing.T) {
	t.Parallel()
	c, m := sharedCluster(t), newMachine(t)
	q := c.query("token", c.token("named"))
	want := m.external(q).result()
	for _, decoy := range []string{c.kubeconfig(&api.AuthInfo{Token: c.token("decoy")}), "{malformed"} {
		path := m.write(filepath.Join(m.home, ".kube", "config"), decoy)
		m := m.with("KUBECONFIG="+path, "KUBE_CONFIG_PATH="+path, "KUBE_TOKEN="+c.token("decoy"),
			"KUBEMINT_SPEC="+c.query("token", c.token("decoy")).String())
		equal(t, "the result", m.external(q).result(), want)
		equal(t, "the user", m.whoami(want["kubeconfig_path"]).ok(), "named")
		m.external(query{}).fails(2, "names no cluster")
		m.external(c.query()).fails(2, "names no identity")
		m.with("KUBEMINT_SPEC=").run("kubemint", "credential").fails(2, "names no identity")
	}
}

func TestIncludeCredentials(t *testing.T) {
	t.Parallel()
	c := sharedCluster(t)
	token := c.token("someone")
	result := newMachine(t).external(c.query("token", token, "include_credentials", "true")).result()
	equal(t, "token", result["token"], token)
	if left := time.Until(must(time.Parse(time.RFC3339, result["expires_at"]))(t)); left < 55*time.Minute || left > time.Hour {
		t.Errorf("a token of an hour expires in %s", left)
	}
	lacks(t, "the kubeconfig", contents(result["kubeconfig_path"]), token)
}

func TestExternalWaitsForANewCluster(t *testing.T) {
	t.Parallel()
	c, m := ownCluster(t), newMachine(t)
	m.external(c.query("token", "x", "wait", "300ms")).fails(1, "did not accept", "connection refused", "`after`", `wait = "0"`)
	equal(t, "files after a failure", filesUnder(m.dir), nil)
	m.external(c.query("token", "x", "wait", "0")).ok()

	// First it refuses connections, then the token.
	m.write("token", "not-yet")
	job := m.start(c.query("token_file", "token").String(), "kubemint", "external")
	check(t, c.Start(t.Context()))
	eventually(t, "the cluster answers 401", func() bool { refused, _ := c.refusals(); return refused > 0 })
	check(t, os.Rename(m.write("next", c.token("late")), m.path("token")))
	equal(t, "the user", m.whoami(job.wait().result()["kubeconfig_path"]).ok(), "late")
}

func TestFaultsThatWaitingCannotMendFailAtOnce(t *testing.T) {
	t.Parallel()
	c, m := sharedCluster(t), newMachine(t)
	// Longer than a command may run here, so waiting would fail the test.
	q := c.query("token", c.token("someone"), "wait", "1h")
	m.external(q.with("cluster_ca_certificate", must(testutil.NewCA())(t).Certificate)).fails(1, "unknown authority", "cluster_ca_certificate")
	m.external(q.with("tls_server_name", "other.invalid")).fails(1, "tls_server_name")
	m.external(q.with("host", c.Host()+"/not-here", "token", c.token("admin"))).fails(1, "does not answer as a Kubernetes API server")
	m.external(q.with("token", must(lab.Sign(c.Secret, "someone", -time.Minute))(t))).fails(1, "expired at")
	m.external(q.with("token", "", "command", m.script("plugin", "echo please sign in >&2; exit 3"))).
		fails(1, "exit status 3", "please sign in")
	equal(t, "kubeconfigs", filesUnder(m.path(".terraform")), nil)
	m.external(q.with("token", "wrong", "wait", "2s")).fails(1, "401", "the token is opaque")
}

func TestASlowSignInDoesNotUseUpTheWait(t *testing.T) {
	t.Parallel()
	c, m := sharedCluster(t), newMachine(t)
	q := c.query("command", m.script("plugin", "sleep 4; "+reply(credential.V1, c.token("someone"))), "wait", "3s")
	m.external(q.with("service_account", "a/b")).fails(1, "`wait` ran out")
	m.external(q).ok()
}

func TestARefusedCredentialIsMintedAgain(t *testing.T) {
	t.Parallel()
	c, m := sharedCluster(t), newMachine(t)
	q := query{"kubeconfig": c.kubeconfig(c.Plugin("someone", time.Hour, "mints")), "include_credentials": "true", "cache_env": `["HOME"]`}
	cached := m.external(q.with("wait", "0")).result()["token"]
	c.Revoke(cached)
	if m.external(q).result()["token"] == cached {
		t.Error("the revoked token was served")
	}
	equal(t, "mints", lines(m.path("mints")), 2)
}

func TestNarrowing(t *testing.T) {
	t.Parallel()
	c, m := sharedCluster(t), newMachine(t)
	account, user := c.namespace+"/deployer", "system:serviceaccount:"+c.namespace+":deployer"
	q := query{"kubeconfig": c.kubeconfig(c.Plugin("admin-narrow", time.Hour, "mints")), "service_account": account, "ttl": "10m"}
	q["cache_env"] = `["HOME"]`
	m.external(q.with("wait", "2s")).fails(1, `"deployer" not found`, "`after`")

	before := len(must(c.Audit())(t))
	job := m.start(q.String(), "kubemint", "external")
	eventually(t, "the account is asked for", func() bool {
		for _, r := range must(c.Audit())(t)[before:] {
			if r.User.Username == "admin-narrow" {
				return true
			}
		}
		return false
	})
	c.do(http.MethodPost, "/api/v1/NS/serviceaccounts", `{"metadata": {"name": "deployer"}}`)
	equal(t, "the user", m.whoami(job.wait().result()["kubeconfig_path"]).ok(), user)
	equal(t, "mints of the source", lines(m.path("mints")), 1)
	contains(t, m.run("kubemint", "cache", "list").ok(), "service account "+account+" at "+c.Host())

	// The cached token is for those who may ask for it.
	m.external(c.query("token", c.token("nobody"), "service_account", account, "ttl", "10m")).
		fails(1, "403", "`create` on serviceaccounts/token")
}

func TestRecipePinsItsContextAndServer(t *testing.T) {
	t.Parallel()
	c, m := sharedCluster(t), newMachine(t)
	m = m.with("KUBECONFIG=" + m.write("config", c.kubeconfig(&api.AuthInfo{Token: c.token("first")})))
	path := m.external(query{"config_path": "config"}).result()["kubeconfig_path"]

	m.run("kubectl", "config", "set-credentials", "other", "--token=other").ok()
	m.run("kubectl", "config", "set-context", "other", "--cluster=lab", "--user=other").ok()
	m.run("kubectl", "config", "use-context", "other").ok()
	equal(t, "the user", m.whoami(path).ok(), "first")

	m.run("kubectl", "config", "set-cluster", "lab", "--server="+c.Host()+"/moved").ok()
	m.whoami(path).fails(1, "this recipe was made for "+c.Host())
}

func TestRecipeInASourceIsUnwrapped(t *testing.T) {
	t.Parallel()
	c, m := sharedCluster(t), newMachine(t)
	q := query{"kubeconfig": c.kubeconfig(c.Plugin("someone", time.Hour, "mints")), "cache_env": `["HOME"]`}
	first := m.external(q).result()["kubeconfig_path"]
	text := contents(first)
	second := m.run("kubemint", "kubeconfig", "--kubeconfig", first).ok()
	equal(t, "the user", m.whoami(second).ok(), "someone")
	equal(t, "mints", lines(m.path("mints")), 1)
	equal(t, "cached credentials", len(m.stored("credentials")), 1)
	equal(t, "the source", contents(first), text)

	m.write("loop", c.kubeconfig(&api.AuthInfo{Exec: &api.ExecConfig{Command: "kubemint", Args: []string{"credential", "--kubeconfig=loop"}}}))
	m.external(query{"config_path": "loop"}).fails(2, "leads back to itself")
}

func TestInlineSecretsNeedAStore(t *testing.T) {
	t.Parallel()
	c, m := sharedCluster(t), newMachine(t)
	inline := c.query("token", c.token("someone"))
	plugin := query{"config_path": m.write("config", c.kubeconfig(c.Plugin("someone", time.Hour, "mints")))}
	tryWith := func(broken string) {
		m.with(broken).external(inline).fails(1, "cannot store the spec's inline secrets", "_file or _env")
		m.with(broken).external(plugin).ok()
	}
	tryWith("KUBEMINT_STORE=none")
	equal(t, "files with no store", filesUnder(m.cache()), nil)
	tryWith("KUBEMINT_STORE=keyring")
	tryWith("KUBEMINT_CACHE_DIR=" + m.path("config"))
	equal(t, "files with a broken store", m.stored(), nil)

	path := m.external(inline).result()["kubeconfig_path"]
	m.run("kubemint", "cache", "clear").ok()
	equal(t, "the user", m.whoami(path).ok(), "someone")
	m.run("kubemint", "cache", "clear", "--all").ok()
	m.whoami(path).fails(1, "not stored on this machine", "run --plan")
}
