//go:build unix

package e2e

import (
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

func (s *cloud) withGoogle() *cloud {
	const scopes = "https://www.googleapis.com/auth/cloud-platform https://www.googleapis.com/auth/userinfo.email"
	grant := func(w http.ResponseWriter, user string) {
		respond(w, http.StatusOK, object{"access_token": s.sign(user, time.Hour), "expires_in": 3600, "token_type": "Bearer"})
	}
	s.HandleFunc("POST oauth2.googleapis.com/token", func(w http.ResponseWriter, r *http.Request) {
		claims := jwt.MapClaims{}
		_, err := jwt.ParseWithClaims(r.FormValue("assertion"), claims, func(*jwt.Token) (any, error) { return rsaKey().Public(), nil })
		if user, ok := strings.CutPrefix(r.FormValue("refresh_token"), "refresh-of-"); ok {
			grant(w, user)
		} else if err == nil && claims["scope"] == scopes {
			grant(w, claims["iss"].(string))
		} else {
			respond(w, http.StatusBadRequest, object{"error": "invalid_grant", "error_description": "Token has been expired or revoked."})
		}
	})
	s.HandleFunc("POST sts.googleapis.com/v1/token", func(w http.ResponseWriter, r *http.Request) {
		grant(w, "pool/"+r.FormValue("subject_token"))
	})
	s.HandleFunc("POST iamcredentials.googleapis.com/v1/projects/-/serviceAccounts/{call}", func(w http.ResponseWriter, r *http.Request) {
		account, ok := strings.CutSuffix(r.PathValue("call"), ":generateAccessToken")
		body, _ := io.ReadAll(r.Body)
		if !ok || strings.HasPrefix(account, "closed") || !strings.Contains(string(body), "userinfo.email") ||
			!strings.HasPrefix(r.Header.Get("Authorization"), "Bearer eyJ") {
			respond(w, http.StatusForbidden,
				object{"error": object{"code": 403, "message": "Permission 'iam.serviceAccounts.getAccessToken' denied"}})
			return
		}
		respond(w, http.StatusOK, object{"accessToken": s.sign(account, time.Hour), "expireTime": time.Now().Add(time.Hour)})
	})
	s.HandleFunc("GET /computeMetadata/v1/instance/service-accounts/default/token", func(w http.ResponseWriter, _ *http.Request) {
		grant(w, "the-vm")
	})
	return s
}

func TestGKE(t *testing.T) {
	t.Parallel()
	s := newCloud(sharedCluster(t)).withGoogle()
	m, q := s.m.with("GCE_METADATA_HOST="+strings.TrimPrefix(s.plain, "http://")), s.query("source", "gke")
	text := func(o object) string { return string(must(json.Marshal(o))(t)) }
	key := func(email string) string {
		private := pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(rsaKey())})
		return text(object{"type": "service_account", "client_email": email, "private_key": string(private),
			"token_uri": "https://oauth2.googleapis.com/token"})
	}
	equal(t, "by the metadata server", m.who(q), "the-vm")

	signIn := func(token string) {
		m.write(filepath.Join(m.home, ".config/gcloud/application_default_credentials.json"),
			text(object{"type": "authorized_user", "client_id": "gcloud", "refresh_token": token}))
	}
	signIn("revoked-token")
	m.external(q).fails(3, "expired or revoked", "gcloud auth application-default login")
	for _, user := range []string{"ann", "ben"} {
		signIn("refresh-of-" + user)
		equal(t, "by gcloud's sign-in", m.who(q), user)
		equal(t, "by a key in the variable", m.with("GOOGLE_APPLICATION_CREDENTIALS="+m.write("key.json", key(user+"@key"))).who(q), user+"@key")
		equal(t, "by an inline key", m.who(s.query("credentials", key(user+"@inline"))), user+"@inline")
		equal(t, "by impersonation", m.who(s.query("impersonate", user+"@example.iam.gserviceaccount.com")),
			user+"@example.iam.gserviceaccount.com")
		federation := text(object{"type": "external_account", "audience": "//iam.googleapis.com/pool",
			"subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
			"token_url":          "https://sts.googleapis.com/v1/token", "credential_source": object{"file": m.write("subject", user)}})
		equal(t, "by federation", m.who(s.query("credentials", federation)), "pool/"+user)
		equal(t, "by federation in the variable", m.with("GOOGLE_APPLICATION_CREDENTIALS="+m.write("pool.json", federation)).who(q), "pool/"+user)
	}
	// Neither the client's folder nor the home folder may stand in for the one named.
	m.write("work/application_default_credentials.json", key("work"))
	m.write("elsewhere/key.json", key("stranger"))
	for variable, want := range map[string]string{"CLOUDSDK_CONFIG=work": "work", "CLOUDSDK_CONFIG=empty": "the-vm",
		"GOOGLE_APPLICATION_CREDENTIALS=key.json": "ben@key"} {
		path := m.with(variable).external(q.with("wait", "0")).result()["kubeconfig_path"]
		equal(t, "with "+variable, m.with(variable).in("elsewhere").whoami(path).ok(), want)
	}
	m.external(s.query("impersonate", "closed@example.com")).fails(1, "getAccessToken' denied", "serviceAccountTokenCreator")
	equal(t, "by a key's path", m.who(s.query("credentials", "key.json")), "ben@key")
	equal(t, "by the google provider's variable", m.with("GOOGLE_CREDENTIALS="+key("ci@key")).who(q), "ci@key")
	m.external(s.query("credentials", "missing.json")).fails(2, "neither the JSON")
	m.external(s.query("credentials", strings.Replace(key("x"), "https:", "http:", 1))).fails(1, "not an https address")
}
