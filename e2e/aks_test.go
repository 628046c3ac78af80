//go:build unix

package e2e

import (
	"cmp"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"k8s.io/client-go/tools/clientcmd/api"
	"software.sslmate.com/src/go-pkcs12"
)

const aksServer, aksClient = "6dae42f8-4368-4678-94ff-3960e28e3630", "80faf920-1908-4b52-b5ef-a8e7bedfc67a"

var rsaKey = sync.OnceValue(func() *rsa.PrivateKey {
	key, _ := rsa.GenerateKey(rand.Reader, 2048)
	return key
})

// withEntra adds the China cloud's Entra. Its users are named tenant/client/proof.
func (s *cloud) withEntra() *cloud {
	const host = "login.chinacloudapi.cn"
	s.HandleFunc("GET "+host+"/{tenant}/v2.0/.well-known/openid-configuration", func(w http.ResponseWriter, r *http.Request) {
		base := "https://" + host + "/" + r.PathValue("tenant")
		respond(w, http.StatusOK, object{"issuer": base + "/v2.0", "token_endpoint": base + "/oauth2/v2.0/token",
			"authorization_endpoint": base + "/oauth2/v2.0/authorize"})
	})
	s.HandleFunc("POST "+host+"/{tenant}/oauth2/v2.0/devicecode", func(w http.ResponseWriter, r *http.Request) {
		equal(s.t, "scope", r.FormValue("scope"), aksServer+"/.default offline_access")
		respond(w, http.StatusOK, object{"device_code": "device", "user_code": "ABC", "verification_uri": "https://microsoft.com/devicelogin",
			"interval": 1, "expires_in": 900})
	})
	s.HandleFunc("POST "+host+"/{tenant}/oauth2/v2.0/token", func(w http.ResponseWriter, r *http.Request) {
		client, assertion, proof := r.FormValue("client_id"), r.FormValue("client_assertion"), ""
		_, unsigned := jwt.Parse(assertion, func(*jwt.Token) (any, error) { return rsaKey().Public(), nil })
		switch {
		case r.FormValue("device_code") == "device":
			proof = "device"
		case !strings.HasPrefix(r.FormValue("scope"), aksServer+"/.default"):
		case r.FormValue("refresh_token") == "refresh":
			proof = "refresh"
		case r.FormValue("client_secret") == "secret-of-"+client:
			proof = "secret"
		case unsigned == nil:
			proof = "certificate"
		case strings.HasPrefix(assertion, "federated-"):
			proof = assertion
		}
		if proof == "" {
			respond(w, http.StatusUnauthorized, object{"error": "invalid_client", "error_description": "AADSTS7000215: Invalid client secret " +
				r.FormValue("client_secret") + ".\r\nTrace ID: 1"})
			return
		}
		respond(w, http.StatusOK, object{"token_type": "Bearer", "expires_in": 3600, "refresh_token": "refresh",
			"access_token": s.sign(r.PathValue("tenant")+"/"+client+"/"+proof, time.Hour)})
	})
	return s
}

// entraKubeconfig is what azurerm gives as kube_config_raw.
func (s *cloud) entraKubeconfig() query {
	return query{"kubeconfig": s.kubeconfig(&api.AuthInfo{Exec: &api.ExecConfig{
		APIVersion: "client.authentication.k8s.io/v1beta1", Command: "kubelogin",
		Args: []string{"get-token", "--environment", "AzureChinaCloud", "--server-id", aksServer, "--client-id", aksClient, "--tenant-id",
			"home", "--login", "devicecode"}}})}
}

func TestAKSServicePrincipals(t *testing.T) {
	t.Parallel()
	s := newCloud(sharedCluster(t)).withEntra()
	m, raw := s.m, s.entraKubeconfig()
	m.external(raw).fails(2, "kubelogin", "set `login`")
	spn := raw.with("login", "spn")
	m.external(raw.with("client_id", "app", "client_secret", "secret-of-app")).fails(2, "Set source to one of aks, oidc")
	equal(t, "by keys", m.who(spn.with("client_id", "app", "client_secret", "secret-of-app")), "home/app/secret")

	arm := m.with("ARM_CLIENT_ID=arm", "ARM_CLIENT_SECRET=secret-of-arm", "ARM_TENANT_ID=elsewhere")
	path := arm.external(spn).result()["kubeconfig_path"]
	equal(t, "by ARM_*", arm.whoami(path).ok(), "home/arm/secret")
	azure := []string{"AZURE_CLIENT_ID=azure", "AZURE_CLIENT_SECRET=secret-of-azure"}
	equal(t, "after a switch to AZURE_*", m.with(azure...).whoami(path).ok(), "home/azure/secret")
	arm.with(azure...).external(spn).fails(2, "ARM_CLIENT_ID and AZURE_CLIENT_ID differ")
	equal(t, "with one of them named", arm.with(azure...).who(spn.with("client_id", "azure")), "home/azure/secret")
	equal(t, "beside a stray secret", m.with(azure...).with("ARM_CLIENT_SECRET=stray").who(spn.with("tenant_id", "other")),
		"other/azure/secret")
	arm.external(spn.with("client_id", "third")).fails(2, "no secret or certificate for client third")

	before := s.count("/token")
	lacks(t, "the error", m.external(spn.with("client_id", "app", "client_secret", "wrong-secret")).fails(1, "AADSTS7000215",
		"invalid_client").stderr, "wrong-secret")
	equal(t, "calls for a refusal", s.count("/token")-before, 1)

	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour)}
	der := must(x509.CreateCertificate(rand.Reader, template, template, rsaKey().Public(), rsaKey()))(t)
	pfx := must(pkcs12.Modern.Encode(rsaKey(), must(x509.ParseCertificate(der))(t), nil, "opensesame"))(t)
	text := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})) +
		string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(rsaKey())}))
	for client, q := range map[string]query{
		"pem":    spn.with("azure_certificate", text),
		"file":   spn.with("azure_certificate_file", m.write("app.pfx", string(pfx)), "azure_certificate_password", "opensesame"),
		"base64": spn.with("azure_certificate", base64.StdEncoding.EncodeToString(pfx), "azure_certificate_password", "opensesame"),
	} {
		equal(t, "by certificate", arm.who(q.with("client_id", client)), "home/"+client+"/certificate")
	}
	m.external(spn.with("client_id", "file", "azure_certificate_file", "app.pfx")).fails(2, "its password is wrong")
}

func TestAKSIdentitiesOfTheMachine(t *testing.T) {
	t.Parallel()
	s := newCloud(sharedCluster(t)).withEntra()
	m, raw := s.m.with("AZURE_CLIENT_ID=app"), s.entraKubeconfig()

	workload := raw.with("login", "workloadidentity")
	m.external(workload).fails(2, "AZURE_FEDERATED_TOKEN_FILE")
	for _, assertion := range []string{"federated-one", "federated-two"} {
		equal(t, "by a file", m.with("AZURE_FEDERATED_TOKEN_FILE="+m.write("jwt", assertion+"\n")).who(workload), "home/app/"+assertion)
	}
	job := s.inGitHubJob(func(audience string) string { return "federated-" + audience })
	equal(t, "in GitHub Actions", m.with(job...).who(workload), "home/app/federated-api://AzureADTokenExchange")

	s.HandleFunc("GET /msi", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Identity-Header") != "header" || r.FormValue("resource") != aksServer || r.FormValue("client_id") == "foreign" {
			respond(w, http.StatusBadRequest, object{"message": "Unable to load the proper Managed Identity"})
			return
		}
		respond(w, http.StatusOK, object{"access_token": s.sign("managed/"+cmp.Or(r.FormValue("client_id"), "system"), time.Hour),
			"expires_on": fmt.Sprint(time.Now().Add(time.Hour).Unix()), "resource": aksServer, "token_type": "Bearer"})
	})
	managed, msi := s.m.with("IDENTITY_ENDPOINT="+s.plain+"/msi", "IDENTITY_HEADER=header"), raw.with("login", "msi")
	equal(t, "managed identities", []string{managed.who(msi), managed.who(msi.with("client_id", "user"))},
		[]string{"managed/system", "managed/user"})
	managed.external(msi.with("client_id", "foreign")).fails(1, "Unable to load the proper Managed Identity")

	profile := filepath.Join(m.home, ".azure/azureProfile.json")
	newMachine(t).script(m.path("az"), fmt.Sprintf(`[ "$*" = "account get-access-token -o json --resource %s --tenant home" ] || exit 1
read -r token <%s || { echo "Please run 'az login' to setup account." >&2; exit 1; }
echo '{"accessToken": "'"$token"'", "expires_on": %d}'`, aksServer, profile, time.Now().Add(time.Hour).Unix()))
	cli := raw.with("login", "azurecli")
	m.with("PATH=/nowhere").external(cli).fails(1, "az is on PATH")
	m = m.with("PATH=" + m.dir)
	m.external(cli).fails(3, "Run: az login")
	for _, user := range []string{"first", "second"} {
		m.write(profile, s.token(user)+"\n")
		equal(t, "by the CLI", m.who(cli), user)
	}
}

func TestAKSDeviceCode(t *testing.T) {
	t.Parallel()
	s := newCloud(sharedCluster(t)).withEntra()
	m, q := s.m, s.entraKubeconfig().with("login", "devicecode")
	login := m.external(q).loginCommand()
	equal(t, "calls before the sign-in", s.count(""), 0)
	contains(t, m.in("elsewhere").run("/bin/sh", "-c", login).fails(0, "https://microsoft.com/devicelogin", "ABC").stdout, "Signed in")
	equal(t, "user", m.who(q), "home/"+aksClient+"/device")
	m.run("kubemint", "cache", "clear").ok()
	equal(t, "user", m.who(q), "home/"+aksClient+"/refresh")
	m.with("KUBECONFIG="+m.write("config", q["kubeconfig"])).run("kubemint", "login", "--login=devicecode").ok()
	equal(t, "user", m.who(q), "home/"+aksClient+"/device")
}
