//go:build unix

package e2e

import (
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/e2e/lab"
	"github.com/kubemint/kubemint/e2e/provider"
	"github.com/kubemint/kubemint/internal/app/doctor"
	"github.com/kubemint/kubemint/internal/testutil"
)

func (m machine) doctor(q query, args ...string) outcome {
	m.t.Helper()
	return m.with("KUBEMINT_SPEC="+q.String()).run("kubemint", append([]string{"doctor"}, args...)...)
}

// behindHop returns the API server's address under a path of a proxy, whose clock may differ from ours.
func (c cluster) behindHop(path string, shift time.Duration) string {
	proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(c.Host()))(c.t))
	proxy.Transport = &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}
	proxy.ModifyResponse = func(resp *http.Response) error {
		resp.Header.Set("Date", time.Now().Add(shift).UTC().Format(http.TimeFormat))
		return nil
	}
	hop := httptest.NewUnstartedServer(http.StripPrefix(path, proxy))
	hop.Config.ErrorLog = log.New(io.Discard, "", 0)
	hop.TLS = &tls.Config{Certificates: []tls.Certificate{must(c.Admin.TLS())(c.t)}}
	hop.StartTLS()
	c.t.Cleanup(hop.Close)
	return hop.URL + path
}

func (c cluster) accountToken(name, spec string) string {
	c.do(http.MethodPost, "/api/v1/NS/serviceaccounts", `{"metadata": {"name": %q}}`, name)
	return decode[struct{ Status query }](c.t,
		c.do(http.MethodPost, "/api/v1/NS/serviceaccounts/"+name+"/token", `{"spec": {%s}}`, spec)).Status["token"]
}

func TestDoctorNamesEachFault(t *testing.T) {
	t.Parallel()
	c, tools := sharedCluster(t), newMachine(t)
	good, otherCA := c.query("token", c.token("admin")), must(testutil.NewCA())(t)
	answers := tools.script("answers", reply(credential.V1beta1, good["token"]))
	config := func(command, version string, change func(*api.AuthInfo)) query {
		user := &api.AuthInfo{Exec: &api.ExecConfig{Command: command, APIVersion: version, InteractiveMode: api.NeverExecInteractiveMode}}
		if change != nil {
			change(user)
		}
		return query{"kubeconfig": c.kubeconfig(user)}
	}
	working := config(answers, credential.V1beta1, nil)
	// file is for what hinders other clients only.
	file := func(q query, old, changed string) query {
		return query{"config_path": tools.write(unique("config"), strings.ReplaceAll(q["kubeconfig"], old, changed))}
	}
	static := query{"kubeconfig": c.kubeconfig(&api.AuthInfo{Token: good["token"]})}
	recipe := query{"kubeconfig": contents(tools.external(c.query("command", answers)).result()["kubeconfig_path"])}
	c.accountToken("narrow", "")
	admin := file(static, "", "").with("service_account", c.namespace+"/narrow")
	signed := func(life time.Duration) string { return must(lab.Sign(c.Secret, "admin", life))(t) }
	stale, stranger := must(c.CA.Issue("old", -time.Minute))(t), must(otherCA.Issue("stranger", time.Hour))(t)
	gone := c.accountToken("gone", "")
	c.do(http.MethodDelete, "/api/v1/NS/serviceaccounts/gone", "")
	unrelated := must(jwt.NewWithClaims(jwt.SigningMethodRS256,
		jwt.MapClaims{"iss": sharedIssuer.URL, "aud": "grafana", "sub": "x"}).SignedString(rsaKey()))(t)
	closed := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusProxyAuthRequired)
	}))
	t.Cleanup(closed.Close)
	loose := tools.in("loose").dir
	check(t, os.Chmod(loose, 0o777))

	for name, tc := range map[string]struct {
		q         query
		env, step string
		says      []string
		external  int // the exit code with which `external` says the same, or 0 if it is not hindered
	}{
		"an unknown key": {q: good.with("hots", "x"), step: "spec", says: []string{`Did you mean "host"`}, external: 2},
		"a loose store": {q: good, env: "KUBEMINT_CACHE_DIR=" + loose, step: "store", says: []string{"others can write to", "chmod go-w"},
			external: 1},
		// No resolver is asked about a name with an empty label.
		"no such name": {q: good.with("host", "no..name"), step: "dns", says: []string{"no such host", "Check the name in host"}, external: 1},
		"a closed port": {q: good.with("host", fmt.Sprint("127.0.0.1:", testutil.FreePort())), step: "tcp",
			says: []string{"connection refused", "Check the address and port"}, external: 1},
		"a proxy": {q: good.with("proxy_url", closed.URL), step: "proxy", says: []string{"the proxy answered 407", "Check that the proxy"},
			external: 1},
		"a wrong CA": {q: good.with("cluster_ca_certificate", otherCA.Certificate), step: "tls",
			says: []string{"The CA is wrong", "cluster_ca_certificate"}, external: 1},
		"a host that is not covered": {q: good.with("host", fmt.Sprint("localhost:", c.Ports.API)), step: "tls",
			says: []string{"set tls_server_name to a name on the certificate: " + testutil.ServerName + ", 127.0.0.1"}, external: 1},
		"a token beside exec": {q: config(answers, credential.V1beta1, func(u *api.AuthInfo) { u.Token = "left-over" }), step: "kubeconfig",
			says: []string{"static token beside its exec block, which silently disables exec"}, external: 1},
		"a certificate beside exec": {q: config(answers, credential.V1beta1, func(u *api.AuthInfo) {
			u.ClientCertificateData, u.ClientKeyData = []byte(stale.Certificate), []byte(stale.Key)
		}), step: "kubeconfig", says: []string{"client certificate beside its exec block"}, external: 1},
		"KUBE_TOKEN": {q: working, env: "KUBE_TOKEN=x", step: "variables",
			says: []string{"KUBE_TOKEN holds a static credential, which silently disables exec"}},
		"KUBE_CLIENT_CERT_DATA": {q: working, env: "KUBE_CLIENT_CERT_DATA=x", step: "variables", says: []string{"KUBE_CLIENT_CERT_DATA holds"}},
		"KUBE_CONFIG_PATH": {q: working, env: "KUBE_CONFIG_PATH=" + tools.write("static", c.kubeconfig(&api.AuthInfo{Token: "x"})),
			step: "variables",
			says: []string{"KUBE_CONFIG_PATH names a kubeconfig with a static token"}},
		"no interactiveMode": {q: config(answers, credential.V1, func(u *api.AuthInfo) { u.Exec.InteractiveMode = "" }),
			step: "kubeconfig", says: []string{"v1 without interactiveMode"}},
		"v1alpha1": {q: config(answers, "client.authentication.k8s.io/v1alpha1", nil), step: "kubeconfig",
			says: []string{"v1alpha1, which was removed"}},
		"a kubemint that is gone": {q: file(recipe, "command: kubemint", "command: /gone/kubemint"), step: "kubeconfig",
			says: []string{"/gone/kubemint", "cannot be run"}},
		"a mode in lower case":      {q: file(working, "Never", "never"), step: "kubeconfig", says: []string{"invalid interactiveMode"}},
		"a server without a scheme": {q: file(static, "https://", ""), step: "kubeconfig", says: []string{"lacks https://"}},
		"a token with a newline":    {q: file(static, "token: ", "token: |\n      "), step: "kubeconfig", says: []string{"line break"}},
		"tabs":                      {q: file(static, "\n", "\n\t"), step: "kubeconfig", says: []string{"cannot parse"}},
		"the administrator's file beside narrowing": {q: admin, env: "KUBE_CONFIG_PATH=" + admin["config_path"], step: "variables",
			says: []string{"silently disables exec"}},
		"the wrong version": {q: config(answers, credential.V1, nil), step: "mint",
			says: []string{"answers the wrong version", "v1beta1"}},
		"a missing plugin": {q: config("no-such-plugin", credential.V1, nil), step: "spec",
			says: []string{`"no-such-plugin" cannot be run`}, external: 2},
		"a failing plugin": {q: config(tools.script("fails", "echo Your SSO session has lapsed >&2; exit 7"), credential.V1, nil), step: "mint",
			says: []string{"exit status 7", "Your SSO session has lapsed"}, external: 1},
		"a hanging plugin": {q: config(tools.script("hangs", "sleep 600"), credential.V1, nil).with("exec_timeout", "1"), step: "mint",
			says: []string{"did not finish in 1s"}, external: 1},
		"an expired token": {q: good.with("token", signed(-3*time.Hour)), step: "mint",
			says: []string{"the credential expired at", "3h", "Replace it"}, external: 1},
		"an account's wrong audience": {q: good.with("token", c.accountToken("app", `"audiences": ["vault"]`)), step: "identity",
			says: []string{"401 Unauthorized", `wrong audience: "vault"`}, external: 1},
		"an issuer's wrong audience": {q: good.with("token", unrelated), step: "identity",
			says: []string{`the audience "grafana"`, "wrong audience"}, external: 1},
		"a deleted account": {q: good.with("token", gone), step: "identity",
			says: []string{"/gone has not expired", "deleted or recreated"}, external: 1},
		"another CA's certificate": {q: c.query("client_certificate", stranger.Certificate, "client_key", stranger.Key), step: "identity",
			says: []string{"not this cluster's client CA"}, external: 1},
		"a clock ahead": {q: good.with("host", c.behindHop("", -2*time.Hour), "token", signed(-time.Hour)), step: "mint",
			says: []string{"clock is 2h ahead of the cluster's", "NTP"}, external: 1},
		"a clock behind": {q: good.with("host", c.behindHop("", 2*time.Hour), "token", must(lab.Sign("another", "x", time.Hour))(t)),
			step: "clock",
			says: []string{"clock is 2h behind the cluster's"}, external: 1},
		"no permission": {q: good.with("token", c.token("nobody")), step: "permissions",
			says: []string{"authenticated, but not permitted", "403 Forbidden", "or this would be a 401"}},
		"sign-in needed": {q: c.query("issuer", sharedIssuer.URL, "client_id", provider.Public, "grant", "browser"), step: "mint",
			says: []string{"sign-in needed", "Run: kubemint login --issuer="}, external: 3},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := newMachine(t)
			if tc.env != "" {
				m = m.with(tc.env)
			}
			_, remedy, _ := strings.Cut(m.doctor(tc.q).fails(1).stdout, "\n\n"+tc.step+": ")
			contains(t, remedy, tc.says...)
			if tc.external == 0 {
				m.external(tc.q).ok()
				return
			}
			m.external(tc.q.with("wait", "3s")).fails(tc.external, tc.says...)
			m.with("KUBEMINT_SPEC="+tc.q.String()).input(tc.q.with("wait", "3s", "target", "svc/app", "port", "80").String(), "kubemint",
				"external", "tunnel").fails(tc.external, tc.says...)
		})
	}
}

func TestDoctorOnAHealthyChain(t *testing.T) {
	t.Parallel()
	c, m := sharedCluster(t), newMachine(t)
	m = m.with("KUBECONFIG=" + m.write("config", c.kubeconfig(c.Plugin("reader", time.Hour, m.path("mints")))))
	c.do(http.MethodPost, "/apis/rbac.authorization.k8s.io/v1/NS/roles",
		`{"metadata": {"name": "r"}, "rules": [{"apiGroups": [""], "resources": ["pods", "services"], "verbs": ["get", "list", "watch"]}]}`)
	c.do(http.MethodPost, "/apis/rbac.authorization.k8s.io/v1/NS/rolebindings",
		`{"metadata": {"name": "r"}, "roleRef": {"kind": "Role", "name": "r"}, "subjects": [{"kind": "User", "name": "reader"}]}`)

	report := decode[doctor.Report](t, m.run("kubemint", "doctor", "--json", "-n", c.namespace).ok())
	var steps []string
	for _, step := range report.Steps {
		steps = append(steps, step.Name+" "+step.Status)
	}
	equal(t, "steps", strings.Join(steps, ", "),
		"spec ok, kubeconfig ok, variables ok, store ok, dns skipped, tcp ok, proxy skipped, tls ok, "+
			"mint ok, clock ok, identity ok, permissions ok, port-forward skipped, exec ok, cache warning")
	contains(t, report.Steps[10].Detail, "reader")
	if !slices.ContainsFunc(must(c.Audit())(t), func(r lab.Request) bool { return r.User.Username == "reader" && r.RequestURI == "/api" }) {
		t.Error("client-go made no request")
	}
	contains(t, m.run("kubemint", "doctor", "-n", c.namespace, "svc/app").
		fails(1).stdout, "failed port-forward", "get on pods/portforward, create on pods/portforward")
}

func TestTheTrailKeepsWhatProvidersHide(t *testing.T) {
	t.Parallel()
	c, m := sharedCluster(t), newMachine(t)
	plugin := m.script("plugin", `echo "failure $(cat number)" >&2; exit 1`)
	path := m.external(c.query("command", plugin, "wait", "0")).result()["kubeconfig_path"]
	for n := range 12 {
		m.write("number", fmt.Sprint(n, "."))
		m.whoami(path).fails(1)
	}
	healthy := c.query("token", c.token("admin"))
	failures := decode[doctor.Report](t, m.doctor(healthy, "--json").ok()).Failures
	equal(t, "failures kept", len(failures), 10)
	out := m.doctor(healthy).ok()
	contains(t, out, "caller kubectl, source exec", "plugin plugin failed", "failure 11.")
	lacks(t, "the trail", out, "failure 1.")
	equal(t, "mode", must(os.Stat(filepath.Join(m.cache(), "trail", "failures.json")))(t).Mode(), 0o600)
}

func TestNoMarkedSecretReachesAnyDiagnostic(t *testing.T) {
	t.Parallel()
	s := newCloud(sharedCluster(t)).withEntra().withInfra(time.Hour, nil).withGoogle()
	s.HandleFunc("echo.example.com/", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if strings.HasSuffix(r.URL.Path, "configuration") {
			respond(w, http.StatusOK, object{"issuer": "https://echo.example.com", "token_endpoint": "https://echo.example.com/token"})
			return
		}
		_, password, _ := r.BasicAuth()
		respond(w, http.StatusBadRequest, object{"message": fmt.Sprint("you sent ", r.Header, password, string(body))})
	})
	m := s.m.with("KUBEMINT_LOG="+s.m.path("log"), "MY_API_KEY=MARKED-inherited")
	token := s.token("admin")
	noisy := newMachine(t).script(m.path("noisy"), `echo "debug: $MY_API_KEY $CLIENT_SECRET $* Authorization: Bearer `+token+`" >&2
printf '%s\n' '> Authorization: Basic MARKEDbasicMARKED' 'X-Vault-Token: MARKED-header' '{"SecretAccessKey": "MARKED-json"}' \
  '-----BEGIN EC PRIVATE KEY-----' MARKEDkey '-----END EC PRIVATE KEY-----' 'cannot get a token: the reason stays' >&2; `+
		reply(credential.V1, "$1"))
	pair := must(s.CA.Issue("admin", time.Hour, "system:masters"))(t)
	var said strings.Builder
	for _, q := range []query{
		s.query("token", token),
		s.query("token", "MARKED-opaque"),
		s.query("client_certificate", pair.Certificate, "client_key", pair.Key),
		s.query("command", noisy, "args", fmt.Sprintf("[%q]", token), "env", `{"CLIENT_SECRET": "MARKED-env"}`),
		s.query("command", noisy, "args", `["not valid", "--password", "MARKED-argument"]`),
		{"kubeconfig": "users:\n- name: u\n  user: {token: [MARKED-malformed]}"},
		{"kubeconfig": s.kubeconfig(&api.AuthInfo{Token: "MARKED-kubeconfig"})},
		s.entraKubeconfig().with("login", "spn", "client_id", "app", "client_secret", "MARKED-entra"),
		s.query("credentials", `{"type": "authorized_user", "token_uri": "https://echo.example.com",
			"client_secret": "MARKED-google", "refresh_token": "MARKED-refresh"}`),
		s.query("issuer", "echo.example.com", "client_id", "c", "client_secret", "MARKED/basic+", "subject_token", "MARKED/subject+"),
		s.query("infra_url", "echo.example.com", "access_key", "MARKED-infra"),
		s.query("vault_address", "echo.example.com", "role", "r", "vault_token", "MARKED-vault"),
		s.query("vault_address", "echo.example.com", "role", "r", "jwt", "MARKED-jwt"),
	} {
		m := m.with("KUBEMINT_SPEC=" + q.String())
		for _, o := range []outcome{m.run("kubemint", "doctor", "-v"), m.run("kubemint", "inspect", "-v"),
			m.input(q.with("wait", "1s").String(), "kubemint", "external", "-v")} {
			said.WriteString(o.stdout + o.stderr)
		}
		said.WriteString(m.run("kubemint", "credential", "-v").stderr + contents(filepath.Join(m.cache(), "trail", "failures.json")))
	}
	for what, text := range map[string]string{"the output or the trail": said.String(), "the log": contents(m.path("log"))} {
		lacks(t, what, text, "MARKED", token[strings.LastIndex(token, "."):], strings.Split(pair.Key, "\n")[1])
		// These show that the secrets were at risk, and that client-go's lines are there.
		contains(t, text, "you sent", "debug: [redacted]", "the reason stays", "Config loaded from file")
	}
}
