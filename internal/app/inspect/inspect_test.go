package inspect

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/testutil"
)

const signature = "SECRETSECRETSECRETSECRET"

func b64(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func jwt(payload string) string {
	return "eyJhbGciOiJSUzI1NiJ9." + base64.RawURLEncoding.EncodeToString([]byte(payload)) + "." + signature
}

func wrap(text, with string) string {
	return strings.Join(regexp.MustCompile(".{1,20}").FindAllString(text, -1), with)
}

func quote(text string) string {
	data, _ := json.Marshal(text)
	return string(data)
}

// forms returns one credential, of the subject alice, as people paste it.
func forms(t testing.TB) []string {
	ca, err := testutil.NewCA()
	if err != nil {
		t.Fatal(err)
	}
	pair, _ := ca.Issue("alice", time.Hour)
	token, pem := jwt(`{"sub": "alice", "groups": "one", "aud": 7, "exp": "soon"}`), pair.Certificate
	config := "current-context: c\ncontexts:\n- {name: c, context: {cluster: c, user: u}}\n" +
		"clusters:\n- {name: c, cluster: {server: 'https://me:" + signature + "@a'}}\nusers:\n- name: u\n  user: %s\n"
	all := []string{
		token, "Bearer " + token, "Authorization: bearer " + token, `"Bearer ` + token + `"`, "'" + token + "'", "“" + token + "”",
		"token: " + token, `"token": "` + token + `",`, "export KUBE_TOKEN='" + token + "'",
		wrap(token, "\r\n  "), wrap(token, " \\\n"), wrap(token, " "),
		`{"token": "` + token + `"}`, `{"kind": "ExecCredential", "spec": {}, "status": {"token": "` + token + `"}}`,
		`{"id_token": "` + token + `", "status": 200}`,
		`{"clientCertificateData": ` + quote(pem) + `, "clientKeyData": ` + quote(pair.Key) + `}`,
		pem, pem + pair.Key, quote(pem), strings.Trim(quote(pem), `"`),
		strings.ReplaceAll(pem, "\n", "\n    "), strings.ReplaceAll(pem, "\n", " "),
		"client-certificate-data: " + b64(pem),
		fmt.Sprintf(config, "{token: "+token+"}"), fmt.Sprintf(config, "{client-certificate-data: "+b64(pem)+"}"),
		fmt.Sprintf(config, "{auth-provider: {name: oidc, config: {id-token: "+token+"}}}"),
		strings.ReplaceAll("\n"+fmt.Sprintf(config, "{token: "+token+"}"), "\n", "\n    "),
	}
	for _, form := range all {
		all = append(all, "\ufeff"+form+"\n", wrap(b64(form), "\n"), b64(b64(form)))
	}
	return append(all, "JWT="+token, `$env:KUBE_TOKEN="`+token+`"`, token+"%", `token = "`+token+`"`, "--token "+token,
		`curl -H "Authorization: Bearer `+token+`"`,
		`{"token": "Bearer `+token+`"}`, `{"data": {"token": "`+b64(token)+`"}}`, `"status": {"token": "`+token+`"}`,
		"status:\n  token: "+token+"\nkind: ExecCredential",
		`{"accessToken": "`+token+`"}`, `{"expirationTimestamp": "soon", "token": "`+token+`"}`,
		wrap(`{"status": {"token": "`+token+`"}}`, "\n"), wrap(b64(token), " "))
}

func TestEveryPastedForm(t *testing.T) {
	for _, form := range forms(t) {
		report, err := Text([]byte(form), t.TempDir(), "")
		if shown, _ := json.Marshal(report); err != nil || len(report.Credentials) != 1 || report.Credentials[0].Subject != "alice" ||
			strings.Contains(string(shown), signature) {
			t.Errorf("%q gave %s, %v", form, shown, err)
		}
	}
}

func TestWhatIsNoCredential(t *testing.T) {
	for input, want := range map[string]string{
		" \n":                        "is empty",
		"error: " + signature + " x": "is not a token",
		`{"token": "` + signature:    "breaks at byte",
		jwt(`{"sub": "a"}`) + "\n" + jwt(`{"sub": "b"}`): "holds 2 tokens",
		jwt(`{"sub": "alice"}`)[:30]:                     "cut short",
		b64("users: []\ncurrent-context: x"):             "no contexts",
		`{"kind": "Pod"}`:                                "neither a token nor",
		"-----BEGIN EC PRIVATE KEY-----\n" + signature + "\n-----END EC PRIVATE KEY-----": "private key",
		"-----BEGIN CERTIFICATE-----\n" + signature:                                       "cut short",
		"users:\n- token: \"" + signature:                                                 "looks like a kubeconfig",
	} {
		_, err := Text([]byte(input), "", "")
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), signature) ||
			diagnose.Explain(err).ExitCode() != 2 {
			t.Errorf("%q gave %v, want %q", input, err, want)
		}
	}
	for _, token := range []string{"abcdef.0123456789abcdef", "ya29.a0Af", b64("some words"), b64(b64("x")), "a.b.c",
		"k8s-aws-v1.x", "token=="} {
		if report, err := Text([]byte(token), "", ""); err != nil || report.Credentials[0].Type != "opaque" {
			t.Errorf("%q gave %v, %v", token, report, err)
		}
	}
}

func TestLifetimesInPlainWords(t *testing.T) {
	for claim, want := range map[string]string{
		fmt.Sprint(`"exp":`, time.Now().Unix()-250):         "expired 4m ago",
		fmt.Sprint(`"exp":`, time.Now().Unix()+5450):        "expires in 1h 30m",
		fmt.Sprint(`"exp":`, time.Now().Unix()+86400*10+99): "expires in 10 days",
		fmt.Sprint(`"nbf":`, time.Now().Unix()+7250):        "not valid for another 2h",
		`"exp": 1e30`: "never expires",
	} {
		if report, err := Text([]byte(jwt("{"+claim+"}")), "", ""); err != nil || report.Credentials[0].Lifetime != want {
			t.Errorf("%s gave %v, %v; want %q", claim, report, err, want)
		}
	}
}

func FuzzText(f *testing.F) {
	for _, form := range forms(f) {
		f.Add([]byte(form))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		report, err := Text(data, t.TempDir(), "")
		if err != nil {
			return
		}
		if _, err := json.Marshal(report); err != nil || len(report.Credentials)+len(report.Notes) == 0 {
			t.Errorf("the report %v is empty or cannot be printed: %v", report, err)
		}
	})
}

func TestTheOutputOfYamlencodeKeepsItsLastQuote(t *testing.T) {
	report, err := Text([]byte(`"clusters":
- "cluster":
    "server": "https://a"
  "name": "c"
"contexts":
- "context":
    "cluster": "c"
    "user": "u"
  "name": "c"
"current-context": "c"
"users":
- "name": "u"
  "user":
    "token": "abc"
`), "", "")
	if err != nil || len(report.Credentials) != 1 {
		t.Errorf("got %+v, %v", report, err)
	}
}
