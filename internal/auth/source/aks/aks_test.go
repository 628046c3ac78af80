package aks

import (
	"cmp"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubemint/kubemint/internal/auth/source"
	st "github.com/kubemint/kubemint/internal/auth/source/sourcetest"
	"github.com/kubemint/kubemint/internal/base/spec"
)

// fakeEntra names each token after its client and proof.
func fakeEntra(w http.ResponseWriter, r *http.Request) {
	base := "https://" + r.Host + "/home"
	switch {
	case strings.HasSuffix(r.URL.Path, "/openid-configuration"):
		st.Respond(w, http.StatusOK, st.Object{"issuer": base + "/v2.0", "token_endpoint": base + "/token", "authorization_endpoint": base})
		return
	case strings.HasSuffix(r.URL.Path, "/devicecode"):
		st.Respond(w, http.StatusOK, st.Object{"device_code": "device", "user_code": "ABC", "verification_uri": "nowhere", "interval": 1})
		return
	}
	proof := cmp.Or(r.FormValue("client_secret"), r.FormValue("client_assertion"), r.FormValue("device_code"), r.FormValue("refresh_token"))
	if signed, _, err := jwt.NewParser().ParseUnverified(proof, jwt.MapClaims{}); err == nil {
		proof = fmt.Sprint("certificate, x5c ", signed.Header["x5c"] != nil)
	}
	st.Respond(w, http.StatusOK, st.Object{"access_token": r.FormValue("client_id") + "/" + proof, "expires_in": 3600,
		"refresh_token": "refresh"})
}

func atEntra(t *testing.T, login string, vars ...string) source.Input {
	address, ca := st.Serve(t, fakeEntra)
	return st.Input(t, spec.Spec{"login": login, "tenant_id": "home", "issuer_ca_certificate": ca}, append(vars, authorityVar+"="+address)...)
}

func kubeloginUser(args string, env ...api.ExecEnvVar) *api.AuthInfo {
	return &api.AuthInfo{Exec: &api.ExecConfig{Command: "kubelogin", Args: strings.Fields("get-token " + args), Env: env}}
}

func TestAzurermsFiles(t *testing.T) {
	in := atEntra(t, spn, "ARM_CLIENT_ID_FILE_PATH=id", "ARM_CLIENT_SECRET_FILE_PATH=secret")
	st.Fails(t, Kind, in, 2, "ARM_CLIENT_ID_FILE_PATH: cannot read")
	st.Write(t, in, "id", "app\n")
	st.Write(t, in, "secret", "from-file\n")
	st.Mints(t, Kind, in, "app/from-file")
	in.Env.Vars = append(in.Env.Vars, "ARM_CLIENT_ID=other")
	st.Fails(t, Kind, in, 2, "ARM_CLIENT_ID and the file in ARM_CLIENT_ID_FILE_PATH differ")
}

func TestProofsInFilesAreReadAgain(t *testing.T) {
	for variable, login := range map[string]string{
		"ARM_CLIENT_SECRET_FILE_PATH": spn, "ARM_CLIENT_CERTIFICATE_PATH": spn, "AZURE_FEDERATED_TOKEN_FILE": workloadIdentity,
	} {
		st.Rereads(t, Kind, st.Input(t, spec.Spec{"login": login, "tenant_id": "home", "client_id": "app"}, variable+"=proof"), "proof")
	}
}

func TestACertificateSendsItsChain(t *testing.T) {
	key, _ := rsa.GenerateKey(rand.Reader, 2048)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		t.Fatal(err)
	}
	in := atEntra(t, spn, "ARM_CLIENT_ID=app")
	in.Spec["azure_certificate"] = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})) +
		string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}))
	st.Mints(t, Kind, in, "app/certificate, x5c true")
}

func TestAzurePipelinesRenews(t *testing.T) {
	for _, names := range [][4]string{
		{"ARM_CLIENT_ID", "ARM_OIDC_REQUEST_URL", "ARM_OIDC_REQUEST_TOKEN", "ARM_ADO_PIPELINE_SERVICE_CONNECTION_ID"},
		{"AZURESUBSCRIPTION_CLIENT_ID", "SYSTEM_OIDCREQUESTURI", "SYSTEM_ACCESSTOKEN", "AZURESUBSCRIPTION_SERVICE_CONNECTION_ID"},
	} {
		var calls atomic.Int64
		devOps := st.ServePlain(t, func(w http.ResponseWriter, r *http.Request) {
			if r.Method != http.MethodPost || r.Header.Get("Authorization") != "Bearer job" || r.FormValue("api-version") != "7.1" {
				st.Respond(w, http.StatusUnauthorized, st.Object{"message": "not this job"})
				return
			}
			st.Respond(w, http.StatusOK, st.Object{"oidcToken": fmt.Sprint(r.FormValue("serviceConnectionId"), "-", calls.Add(1))})
		})
		in := atEntra(t, azurePipelines, names[0]+"=app", names[1]+"="+devOps)
		st.Fails(t, Kind, in, 2, "$(System.AccessToken)")
		in.Env.Vars = append(in.Env.Vars, names[2]+"=job")
		st.Fails(t, Kind, in, 2, "no service connection")
		in.Env.Vars = append(in.Env.Vars, names[3]+"=connection")
		st.Mints(t, Kind, in, "app/connection-1")
		st.Mints(t, Kind, in, "app/connection-2")
		in.Env.Vars = append(in.Env.Vars, names[2]+"=another-job")
		st.Fails(t, Kind, in, 1, "Azure DevOps", "not this job")
	}
}

func TestDeviceCode(t *testing.T) {
	t.Parallel()
	in := atEntra(t, deviceCode, "ARM_CLIENT_ID=robot")
	st.Fails(t, Kind, in, 3, "sign-in needed")
	if err := st.Open(t, Kind, in).SignIn.Prompt(t.Context(), io.Discard, time.Now(), true); err != nil {
		t.Fatal(err)
	}
	st.Mints(t, Kind, in, publicClient+"/device")
	st.Mints(t, Kind, in, publicClient+"/refresh")
}

func TestKubeloginChoosesAManagedIdentity(t *testing.T) {
	address := st.ServePlain(t, func(w http.ResponseWriter, r *http.Request) {
		who := cmp.Or(r.FormValue("client_id"), r.FormValue("mi_res_id"), "system")
		st.Respond(w, http.StatusOK, st.Object{"access_token": who, "expires_in": 3600, "resource": serverApp})
	})
	t.Setenv("IDENTITY_ENDPOINT", address)
	t.Setenv("IDENTITY_HEADER", "header")
	keys := map[string]bool{}
	for args, want := range map[string]string{
		"--login msi --client-id X":                      "X",
		"-l msi --identity-resource-id=/subscriptions/1": "/subscriptions/1",
		"--login devicecode --client-id " + publicClient: "system",
	} {
		in := st.Input(t, spec.Spec{"login": managedIdentity}, "IDENTITY_ENDPOINT="+address, "IDENTITY_HEADER=header")
		in.User = kubeloginUser(args)
		st.Mints(t, Kind, in, want)
		keys[st.Open(t, Kind, in).Key().String()] = true
	}
	if len(keys) != 3 {
		t.Errorf("three identities have %d keys", len(keys))
	}
	st.Fails(t, Kind, st.Input(t, spec.Spec{"login": managedIdentity}), 2, "differs there")
}

func TestKubeloginsOtherSettings(t *testing.T) {
	in := st.Input(t, spec.Spec{"login": workloadIdentity})
	in.User = kubeloginUser("-l workloadidentity -t home --client-id X --timeout 5s --authority-host https://entra.invalid/")
	s, err := resolve(in)
	if err != nil || s.client != "X" || s.tenant != "home" || s.authority != "https://entra.invalid" {
		t.Errorf("got %+v, %v", s, err)
	}
	in.Spec["login"] = deviceCode
	st.Fails(t, Kind, in, 2, "--authority-host", authorityVar)
	for _, flag := range []string{"--pop-enabled", "--legacy"} {
		in.User = kubeloginUser(flag + " -t home")
		st.Fails(t, Kind, in, 2, flag, "Leave login out")
	}
}

func TestCloudsAsAzurermSpellsThem(t *testing.T) {
	for name, want := range map[string]string{"global": ".com", "usgovernmentl4": ".us", "dod": ".us", "AzureChinaCloud": ".cn"} {
		s, err := resolve(st.Input(t, spec.Spec{"login": azureCLI}, "ARM_ENVIRONMENT="+name))
		if err != nil || !strings.HasSuffix(s.authority, want) {
			t.Errorf("%s is at %q, %v", name, s.authority, err)
		}
	}
}

func TestTheAzureCLI(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the mock of az is a shell script")
	}
	in := st.Input(t, spec.Spec{"login": azureCLI}, "KUBEMINT_SPEC=leaked")
	in.Env.Vars = append(in.Env.Vars, "PATH="+in.Env.Abs("bin"))
	st.Write(t, in, "bin/az", `#!/bin/sh
read -r user <"$AZURE_CONFIG_DIR/azureProfile.json" || { echo "Please run 'az login'" >&2; exit 1; }
shift 6
[ "$user $1" = "managed --tenant" ] && { echo "ERROR: Tenant shouldn't be specified for managed identity account" >&2; exit 1; }
echo '{"accessToken": "'"$user($*)$KUBEMINT_SPEC"'", "tenant": "home", "expires_on": "4000000000"}'`)
	configDir := api.ExecEnvVar{Name: configDirVar, Value: "work"}
	in.User = kubeloginUser("-l azurecli -t home", configDir)
	st.Fails(t, Kind, in, 3, "Run: az login")
	st.Write(t, in, "work/azureProfile.json", "ann\n")
	st.Mints(t, Kind, in, "ann(--tenant home)")
	st.Write(t, in, "work/azureProfile.json", "managed\n")
	st.Mints(t, Kind, in, "managed()")
	in.User = kubeloginUser("-l azurecli -t home --subscription prod", configDir)
	st.Mints(t, Kind, in, "managed(--subscription prod)")
	in.User = kubeloginUser("-l azurecli -t other", configDir)
	st.Fails(t, Kind, in, 1, "in tenant home, not in other")
	st.Rereads(t, Kind, in, "work/azureProfile.json")
}
