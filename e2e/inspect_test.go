//go:build unix

package e2e

import (
	"encoding/base64"
	"net/http"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubemint/kubemint/e2e/lab"
	"github.com/kubemint/kubemint/e2e/provider"
	"github.com/kubemint/kubemint/internal/app/inspect"
)

func TestInspectReadsEveryPlace(t *testing.T) {
	t.Parallel()
	c, m := sharedCluster(t), newMachine(t)
	token := c.accountToken("app", "")
	withPlugin := m.write("config", c.kubeconfig(c.Plugin("carol", time.Hour, m.path("mints"))))
	for _, o := range []outcome{
		m.run("kubemint", "inspect", m.write("token", token)),
		m.input(token, "kubemint", "inspect"),
		m.input("Bearer "+token, "kubemint", "inspect", "-"),
		m.run("kubemint", "inspect", "--token-file=token"),
		m.with("KUBECONFIG="+m.write("static", c.kubeconfig(&api.AuthInfo{Token: token}))).run("kubemint", "inspect"),
	} {
		contains(t, o.ok(), "Namespace "+c.namespace, "Service account app", "expires in", "Signature unverified")
		lacks(t, "the output", o.stdout, token[strings.LastIndex(token, "."):], "\x1b")
	}
	contains(t, m.run("kubemint", "inspect", withPlugin).ok(), "the plugin lab, which was not run")
	equal(t, "mints for a file", lines(m.path("mints")), 0)
	contains(t, m.run("kubemint", "inspect", "--kubeconfig", withPlugin).ok(), "Subject carol")

	m.write("token", must(lab.Sign(c.Secret, "late", -270*time.Minute))(t))
	contains(t, m.run("kubemint", "inspect", "--token-file=token").ok(), "expired 4h 3")
	lacks(t, "the error", m.run("kubemint", "inspect", token).fails(2, "pipe it in").stderr, token[len(token)-20:])

	eks := m.with(awsKeys("AKIAEXAMPLE")...).run("aws", "eks", "get-token", "--cluster-name=demo", "--region=eu-west-1", "--output=json").ok()
	item := decode[inspect.Report](t, m.input(eks, "kubemint", "inspect", "--json").ok()).Credentials[0]
	equal(t, "the CLI's token", []string{item.Type, item.Region, item.AccessKeyID}, []string{"eks", "eu-west-1", "AKIAEXAMPLE"})
}

func TestInspectAtATerminal(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.write("token", must(lab.Sign("secret", "a\x1b]0;title\a\u009b\u202eb", time.Hour))(t))
	screen := func(m machine, args ...string) string {
		c := m.atTerminal("kubemint", append([]string{"inspect", "token"}, args...)...)
		check(t, c.wait())
		eventually(t, "the output ends", func() bool { return strings.Contains(c.text(), "unverified") })
		lacks(t, "the screen", c.text(), "\x1b]", "\a", "\u009b", "\u202e")
		return c.text()
	}
	contains(t, screen(m), "\x1b[32mexpires in", `a\x1b]0;title\a\u009b\u202eb`)
	lacks(t, "the screen", screen(m.with("NO_COLOR=1"))+screen(m, "--json"), "\x1b")
}

func TestInspectVerifies(t *testing.T) {
	t.Parallel()
	d, c := newDesk(t), sharedCluster(t)
	verify := func(token string, args ...string) outcome {
		return d.input(token, "kubemint", append([]string{"inspect", "--verify"}, args...)...)
	}
	trust := []string{"--issuer", d.URL, "--issuer-ca-certificate", base64.StdEncoding.EncodeToString([]byte(c.CA.Certificate))}
	robot, account := d.mint(d.q.with("client_id", provider.Robot, "client_secret", provider.RobotPass)).token(), c.accountToken("app", "")
	jwks := d.write("jwks.json", c.do(http.MethodGet, "/openid/v1/jwks", ""))
	contains(t, verify(robot, trust...).ok(), "Signature verified")
	contains(t, verify(account, "--jwks", jwks).ok(), "Signature verified")
	contains(t, verify(account, trust...).fails(1, "none of those keys").stdout, "Signature invalid")
	verify(account, "--jwks", jwks, "--issuer", d.URL).fails(1, "issuer is not")
	unsigned := base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`)) + "." + strings.Split(account, ".")[1] + "."
	verify(unsigned, "--jwks", jwks).fails(1, "none of those keys")
	d.with("KUBECONFIG="+d.write("config", c.kubeconfig(&api.AuthInfo{Token: account}))).input("", "kubemint", "inspect", "--jwks", jwks).
		fails(2, "the input is empty")
	d.input(account, "kubemint", append([]string{"inspect"}, trust...)...).fails(1, "none of those keys")
	verify(robot).fails(2, "needs --issuer or --jwks")
	verify("opaque-token", "--jwks", jwks).fails(1, "only a JWT")
}
