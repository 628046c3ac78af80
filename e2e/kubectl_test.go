//go:build unix

package e2e

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/testutil"
)

// userFields returns the lines that a generated user may have. Each credential is another user's.
func userFields(c cluster, m machine) []string {
	pair := must(c.CA.Issue("admin-certificate", time.Hour, "system:masters"))(c.t)
	data := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	m.write("conf/token", c.token("admin-file")+"\n")
	m.write("conf/crt", pair.Certificate)
	m.write("conf/key", pair.Key)
	m.script("conf/json", reply(credential.V1, c.token("admin-json")))
	m.script("conf/yaml", `printf 'kind: ExecCredential\napiVersion: `+credential.V1beta1+`\nstatus:\n  token: %s\n' "$TOKEN"`)
	return []string{
		"token: " + c.token("admin-inline"),
		"tokenFile: token",
		"tokenFile: missing",
		fmt.Sprintf("client-certificate-data: %s, client-key-data: %s", data(pair.Certificate), data(pair.Key)),
		"client-certificate: crt, client-key: key",
		"client-key-data: " + data(pair.Key),
		"username: admin, password: made-up",
		"password: made-up",
		"as: impersonated",
		"as: impersonated, as-groups: [a, b], as-uid: seven, as-user-extra: {reason: [why]}",
		fmt.Sprintf("exec: {apiVersion: %s, command: ./json, interactiveMode: Never, provideClusterInfo: true}", credential.V1),
		fmt.Sprintf("exec: {apiVersion: %s, command: ./yaml, env: [{name: TOKEN, value: %s}]}", credential.V1beta1, c.token("admin-yaml")),
		fmt.Sprintf("auth-provider: {name: oidc, config: {client-id: kube, idp-issuer-url: https://id.invalid, id-token: %s}}",
			c.token("admin-oidc")),
		"extensions: [{name: leftover, extension: {a: b}}], unknown-field: x",
	}
}

// writeKubeconfigs splits a generated kubeconfig over files, with a second user of the same name that must lose.
func writeKubeconfigs(c cluster, m machine, random *rand.Rand, fields []string) (list, user string) {
	var chosen []string
	for _, i := range random.Perm(len(fields))[:1+random.IntN(3)] {
		chosen = append(chosen, fields[i])
	}
	user = strings.Join(chosen, ", ")
	parts := []string{
		"users: [{name: u, user: {" + user + "}}]\n",
		"current-context: c\ncontexts: [{name: c, context: {cluster: c, user: u}}]\n",
		fmt.Sprintf("clusters: [{name: c, cluster: {server: %q, certificate-authority: ca, disable-compression: true}}]\n", c.Host()),
	}
	m.write("conf/ca", c.CA.Certificate)
	if random.IntN(2) == 0 {
		return m.write("conf/whole", strings.Join(parts, "")), user
	}
	return strings.Join([]string{
		m.write("conf/empty", ""), m.write("conf/first", parts[0]+parts[1]), m.path("conf/none"),
		m.write("conf/second", parts[2]+"current-context: other\nusers: [{name: u, user: {token: "+c.token("admin-loser")+"}}]"),
	}, ":"), user
}

func TestKubemintActsAsKubectlsUser(t *testing.T) {
	t.Parallel()
	c, m := sharedCluster(t), newMachine(t)
	fields, random, compared := userFields(c, m), rand.New(rand.NewPCG(1, 6)), 0
	whoami := []string{"kubectl", "auth", "whoami", "-o", "jsonpath={.status.userInfo['username','groups','uid','extra.reason']}"}
	for range 60 {
		list, user := writeKubeconfigs(c, m, random, fields)
		m := m.with("KUBECONFIG=" + list)
		want := m.run(whoami[0], whoami[1:]...)
		if want.code != 0 {
			continue
		}
		compared++
		for _, way := range [][]string{{"run", "--"}, {"run", "--proxy", "--"}} {
			if got := m.run("kubemint", append(way, whoami...)...); got.stdout != want.stdout {
				t.Errorf("%s with {%s}: kubectl is %s, and kubemint %s %s", way, user, want.stdout, got.stdout, got.stderr)
			}
		}
	}
	if compared < 25 {
		t.Errorf("kubectl took only %d of the kubeconfigs", compared)
	}
}

func TestWhatACredentialAloneCannotCarry(t *testing.T) {
	t.Parallel()
	c, m := sharedCluster(t), newMachine(t)
	m = m.with("KUBECONFIG=" + m.write("config", c.kubeconfig(&api.AuthInfo{Token: c.token("admin"), Impersonate: "admin-too",
		ImpersonateGroups: []string{"system:masters"}})))
	result := m.external(query{"config_path": "config"}).result()
	equal(t, "the kubeconfig's user", m.whoami(result["kubeconfig_path"]).ok(), "admin-too")
	m.run("kubemint", decode[[]string](t, result["exec_args"])...).fails(2, "cannot carry", "run --proxy")
	m.run("kubemint", "run", "--proxy", "--", "kubectl", "--as=other", "get", "--raw=/api").fails(1, "Forbidden", "Impersonate headers")
	contains(t, m.run("kubemint", "doctor").ok(), "admin-too, in the groups")
	contains(t, m.run("kubemint", "inspect", "--context=lab").ok(), "impersonate admin-too")

	piped := `kubemint run --kubeconfig <(cat config) --as by-key --as-group g -- kubectl auth whoami`
	contains(t, m.run("bash", "-c", piped).ok(), "by-key", "[g system:authenticated]")
}

func TestAnHTTPServerIsReachedWithoutACredential(t *testing.T) {
	t.Parallel()
	c, m, port := sharedCluster(t), newMachine(t), testutil.FreePort()
	signedIn := m.write("signed-in", c.kubeconfig(&api.AuthInfo{Token: c.token("admin-proxy")}))
	proxy := m.start("", "kubectl", "--kubeconfig="+signedIn, "proxy", fmt.Sprint("--port=", port))
	eventually(t, "kubectl listens", func() bool { return proxy.stdout.String() != "" })
	// kubectl proxy would pass this token on, were it sent.
	text := strings.Replace(c.kubeconfig(&api.AuthInfo{Token: c.token("admin-sent")}), c.Host(), fmt.Sprint("http://127.0.0.1:", port), 1)
	m = m.with("KUBECONFIG=" + m.write("config", text))
	equal(t, "the user", m.whoami(m.external(query{"config_path": "config"}).result()["kubeconfig_path"]).ok(), "admin-proxy")
	contains(t, m.run("kubemint", "run", "--proxy", "--", "kubectl", "auth", "whoami").ok(), "admin-proxy")
	contains(t, m.run("kubemint", "doctor").ok(), "admin-proxy")
}

func TestEachLimitIsNamedUnderAMemoryCap(t *testing.T) {
	t.Parallel()
	m, binary := newMachine(t), staticBinary(t)
	large := func(size int) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, size+1)) }
	}
	issuer, apiServer := httptest.NewServer(large(4<<20)), httptest.NewServer(large(64<<20))
	defer issuer.Close()
	defer apiServer.Close()
	m.write("aliases", "a: &a "+strings.Repeat("x", 1<<20)+"\nb: ["+strings.Repeat("*a,", 2000)+"]")
	m.write("nested", "clusters: "+strings.Repeat("[", 9000)+strings.Repeat("]", 9000))
	m.run("truncate", "-s", fmt.Sprint(64<<20+1), "file").ok()
	for script, want := range map[string]string{
		`"$0" kubeconfig --kubeconfig=file`:                                "larger than 64 MiB",
		`cat file | "$0" kubeconfig --kubeconfig=/dev/stdin`:               "larger than 64 MiB",
		`"$0" kubeconfig --kubeconfig=aliases`:                             "larger than 64 MiB",
		`"$0" kubeconfig --kubeconfig=nested`:                              "200 levels",
		`"$0" inspect <file`:                                               "larger than 64 MiB",
		`head -c 33554433 file | "$0" external`:                            "larger than 32 MiB",
		`"$0" credential -- head -c 1048577 /dev/zero`:                     "more than 1 MiB",
		`K=k "$0" credential --access-key-env=K --infra-url=` + issuer.URL: "4 MiB",
		`"$0" kubeconfig --host=` + apiServer.URL:                          "larger than 64 MiB",
	} {
		contains(t, m.run("sh", "-c", "ulimit -d 1000000 && "+script, binary).stderr, want)
	}
}
