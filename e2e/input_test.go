//go:build unix

package e2e

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/yaml"
)

func inUTF16(text string, order binary.AppendByteOrder) (encoded []byte) {
	for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
		encoded = order.AppendUint16(encoded, unit)
	}
	return encoded
}

// asTyped returns text as it arrives in a variable, and asSaved as it does in a file too.
func asTyped(text string) map[string]string {
	text = strings.TrimSpace(text)
	return map[string]string{
		"as it is": text, "with newlines": "\n" + text + "\n\n", "with CRLF": strings.ReplaceAll(text+"\n", "\n", "\r\n"),
		"with a byte order mark": "\ufeff" + text,
		"indented":               "    " + strings.ReplaceAll(text, "\n", "\n    ") + "\n  ", "indented with tabs": "\t" +
			strings.ReplaceAll(text, "\n", "\n\t"),
	}
}

func asSaved(text string) map[string]string {
	forms := asTyped(text)
	forms["from PowerShell"], forms["in big-endian UTF-16"] = string(inUTF16(forms["with CRLF"], binary.LittleEndian)),
		string(inUTF16(text, binary.BigEndian))
	return forms
}

func TestInputAsPeopleBringIt(t *testing.T) {
	t.Parallel()
	c, m := sharedCluster(t), newMachine(t).in("Zoë's projects")
	token, pair := c.token("admin"), must(c.CA.Issue("admin", time.Hour, "system:masters"))(t)
	b64 := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	// Each is accepted by the real server, since `external` waits for that.
	same := func(what string, o outcome, credential ...string) {
		t.Helper()
		result := o.fails(0).result()
		equal(t, what, []string{result["host"], strings.TrimSpace(strings.ReplaceAll(result["cluster_ca_certificate"], "\r", "")) + "\n",
			result["token"], result["client_certificate"]},
			append([]string{c.Host(), c.CA.Certificate}, credential...))
	}
	base := query{"include_credentials": "true", "wait": "20"}
	byToken := c.query("token", token).with("include_credentials", "true")

	config := c.kubeconfig(&api.AuthInfo{Token: token})
	for _, text := range []string{config, string(must(json.MarshalIndent(json.RawMessage(must(yaml.YAMLToJSON([]byte(config)))(t)), "",
		"\t"))(t))} {
		for name, form := range asTyped(text) {
			same("a kubeconfig "+name, m.external(base.with("kubeconfig", form)), token, "")
		}
		for name, form := range asSaved(text) {
			same("a kubeconfig file "+name, m.external(base.with("config_path", m.write("kube config é", form))), token, "")
		}
	}
	for name, form := range asSaved(string(must(json.MarshalIndent(byToken, "", "  "))(t))) {
		same("a query "+name, m.input(form, "kubemint", "external"), token, "")
	}
	for name, form := range asSaved(token) {
		m.write(filepath.Join(m.home, "my token é"), form)
		same("a token file "+name, m.external(byToken.with("token", "", "token_file", "~/my token é")), token, "")
	}
	keys, certificates := asSaved(pair.Key), asTyped(pair.Certificate)
	for name, form := range asSaved(c.CA.Certificate) {
		certificate, inline := certificates[name]
		if !inline {
			certificate = b64(asSaved(pair.Certificate)[name])
		}
		same("certificates "+name, m.external(byToken.with("token", "", "cluster_ca_certificate", b64(form), "client_certificate", certificate,
			"client_key_file", m.write("key", keys[name]))), "", pair.Certificate)
		m.write("ca.crt", form)
		same("a CA file "+name, m.external(base.with("kubeconfig",
			strings.Replace(config, "certificate-authority-data: "+b64(c.CA.Certificate), "certificate-authority: ca.crt", 1))), token, "")
	}
	for name, pair := range map[string][2]string{
		`a CA with \n`:          {"cluster_ca_certificate", strings.ReplaceAll(c.CA.Certificate, "\n", `\n`)},
		"a CA on one line":      {"cluster_ca_certificate", strings.ReplaceAll(c.CA.Certificate, "\n", " ")},
		"a host with no scheme": {"host", " " + c.Address() + "\n"},
	} {
		same(name, m.external(byToken.with(pair[0], pair[1])), token, "")
	}
}

func TestAHostWithAPath(t *testing.T) {
	t.Parallel()
	c, m := sharedCluster(t), newMachine(t)
	host := strings.TrimPrefix(c.behindHop("/k8s/clusters/c-1", 0), "https://")
	for _, host := range []string{host, "https://" + host + "/"} {
		equal(t, "user", m.who(c.query("host", host, "token", c.token("rancher"))), "rancher")
	}
	m.external(c.query("host", c.Host()+"/api/v1", "token", c.token("admin"))).fails(1, "does not answer as a Kubernetes API server does")
}

func TestLargeInput(t *testing.T) {
	t.Parallel()
	c, m := sharedCluster(t), newMachine(t)
	var clusters, contexts, users strings.Builder
	for i := range 5000 {
		fmt.Fprintf(&clusters, "- name: c%d\n  cluster:\n    server: %s\n    certificate-authority-data: %s\n", i, c.Host(),
			base64.StdEncoding.EncodeToString([]byte(c.CA.Certificate)))
		fmt.Fprintf(&contexts, "- name: c%d\n  context: {cluster: c%[1]d, user: c%[1]d}\n", i)
		fmt.Fprintf(&users, "- name: c%d\n  user: {token: %s}\n", i, c.token(fmt.Sprint("user-", i)))
	}
	binary := staticBinary(t)
	m.write("many", "clusters:\n"+clusters.String()+"contexts:\n"+contexts.String()+"users:\n"+users.String())
	equal(t, "user", m.whoami(m.run(binary, "kubeconfig", "--kubeconfig=many", "--context=c4321").ok()).ok(), "user-4321")
	if said := m.run(binary, "kubeconfig", "--kubeconfig=many", "--context=typo").fails(2, "and 4980 more").stderr; len(said) > 1000 {
		t.Errorf("the error has %d bytes", len(said))
	}

	check(t, os.Truncate(m.write("huge", ""), 1<<40))
	m.external(query{"config_path": "huge"}).fails(2, "larger than 64 MiB")
	m.run(binary, "inspect", "huge").fails(2, "larger than 64 MiB")
	m.run(binary, "run", "--plan=huge", "--", "true").fails(2, "larger than 1 GiB")
	m.run("sh", "-c", `"$0" external </dev/zero`, binary).fails(2, "larger than 32 MiB")
	m.wrap("cat", "/dev/zero").fails(1, "plugin cat")
}
