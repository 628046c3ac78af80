//go:build unix

package e2e

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/kubemint/kubemint/e2e/lab"
)

func TestVault(t *testing.T) {
	t.Parallel()
	c, m := sharedCluster(t), newMachine(t).with("PATH=")
	vault, err := lab.StartVault(context.Background(), t.TempDir())
	t.Cleanup(vault.Kill)
	check(t, err)
	write := func(path, format string, args ...any) string {
		return must(vault.Write(context.Background(), path, fmt.Sprintf(format, args...)))(t)
	}
	c.do(http.MethodPost, "/api/v1/NS/serviceaccounts", `{"metadata": {"name": "app"}}`)
	public := pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: must(x509.MarshalPKIXPublicKey(rsaKey().Public()))(t)})
	write("sys/mounts/team/k8s", `{"type": "kubernetes"}`)
	write("team/k8s/config", `{"kubernetes_host": %q, "kubernetes_ca_cert": %q, "service_account_jwt": %q, "disable_local_ca_jwt": true}`,
		c.Host(), c.CA.Certificate, c.token("admin-vault"))
	write("team/k8s/roles/existing", `{"allowed_kubernetes_namespaces": %q, "service_account_name": "app"}`, c.namespace)
	write("team/k8s/roles/generated",
		`{"allowed_kubernetes_namespaces": "*", "kubernetes_role_type": "ClusterRole", "kubernetes_role_name": "view"}`)
	write("sys/policies/acl/deploy", `{"policy": %q}`, `path "team/k8s/creds/*" { capabilities = ["update"] }`)
	write("sys/auth/ci", `{"type": "jwt"}`)
	write("auth/ci/config", `{"jwt_validation_pubkeys": [%q]}`, public)
	write("auth/ci/role/pipeline",
		`{"role_type": "jwt", "user_claim": "sub", "bound_audiences": "vault", "token_policies": "deploy", "token_ttl": "4m"}`)
	newToken := func(options string) string {
		return decode[struct {
			Auth struct {
				Token string `json:"client_token"`
			}
		}](t, write("auth/token/create", "%s", options)).Auth.Token
	}
	lasts := func(what string, q query, least, most time.Duration) {
		if left := time.Until(m.mint(q).credential().Status.ExpirationTimestamp); left < least || left > most {
			t.Errorf("%s is due in %s, not in %s to %s", what, left, least, most)
		}
	}

	engine := c.query("vault_address", vault.URL, "mount", "team/k8s", "role", "existing")
	q, account := engine.with("vault_token", lab.VaultRoot), "system:serviceaccount:"+c.namespace+":"
	equal(t, "by token", m.who(q), account+"app")
	equal(t, "by OpenBao's variables", m.with("BAO_ADDR="+vault.URL, "BAO_TOKEN="+lab.VaultRoot).who(engine.with("vault_address", "")),
		account+"app")
	m.with("VAULT_ADDR=https://other.example.com", "VAULT_TOKEN=for-the-other").external(engine).fails(2, "needs vault_token or jwt")
	lasts("a token with a ttl", q.with("ttl", "20m"), 12*time.Minute, 15*time.Minute)
	short := engine.with("vault_token", newToken(`{"policies": ["deploy"], "ttl": "4m"}`))
	lasts("a token under a Vault token of four minutes", short, time.Minute, 3*time.Minute)
	if m.mint(short).token() == m.mint(q).token() {
		t.Error("two Vault tokens share a credential")
	}

	// Two credentials and one look-up leave a use, without which Vault would revoke the token and its leases.
	limited := newToken(`{"policies": ["deploy"], "num_uses": 4}`)
	for _, ttl := range []string{"20m", "30m"} {
		m.mint(engine.with("vault_token", limited, "ttl", ttl)).token()
	}
	contains(t, write("auth/token/lookup", `{"token": %q}`, limited), `"num_uses":1,`)

	generated := q.with("role", "generated", "namespace", c.namespace, "cluster_role_binding", "true")
	contains(t, m.who(generated), account+"v-token-generate")
	contains(t, c.do(http.MethodGet, "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings", ""), "v-token-generate")

	sign := func(audience string) string {
		return must(jwt.NewWithClaims(jwt.SigningMethodRS256, jwt.MapClaims{"sub": "job", "aud": audience, "iat": time.Now().Unix(),
			"exp": time.Now().Add(time.Hour).Unix()}).SignedString(rsaKey()))(t)
	}
	login := engine.with("auth_mount", "ci", "auth_role", "pipeline", "jwt_file", m.write("jwt", sign("vault")))
	equal(t, "by JWT", m.who(login), account+"app")
	lasts("a token under a login of four minutes", login, time.Minute, 3*time.Minute)
	m.write("jwt", sign("another"))
	m.external(login).fails(1, "audience", "auth_role")
	m.external(engine.with("vault_token", newToken(`{"policies": ["default"]}`))).fails(1, "permission denied", "team/k8s/creds/existing")
	m.external(q.with("role", "typo")).fails(1, "does not exist")
	m.external(q.with("mount", "../sys")).fails(2, "mount must be")
}
