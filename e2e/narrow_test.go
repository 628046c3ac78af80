//go:build unix

package e2e

import (
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd/api"
)

func TestACertificateBySigningRequest(t *testing.T) {
	t.Parallel()
	c, m := sharedCluster(t), newMachine(t).with("PATH=")
	t.Cleanup(must(c.StartSigner())(t).Kill)
	q := c.query("token", c.token("admin"), "certificate_subject", "CN=carol, O=dev,O=ops", "ttl", "15m")
	equal(t, "users", []string{m.who(q), m.who(q.with("certificate_subject", "/CN=dave"))}, []string{"carol", "dave"})

	result := m.external(q.with("include_credentials", "true")).result()
	block, _ := pem.Decode([]byte(result["client_certificate"]))
	leaf := must(x509.ParseCertificate(block.Bytes))(t)
	equal(t, "groups", slices.Sorted(slices.Values(leaf.Subject.Organization)), []string{"dev", "ops"})
	if left := time.Until(leaf.NotAfter); left > 15*time.Minute || left < 10*time.Minute {
		t.Errorf("a certificate of 15 minutes lasts %s", left)
	}

	m.external(q.with("token", c.token("nobody"))).fails(1, "403", "approve on the signer")
	m.external(q.with("certificate_subject", "CN=root,O=system:masters")).fails(1, "system:masters")
	m.external(q.with("certificate_subject", "O=dev")).fails(2, "CN=name")
	m.external(q.with("service_account", "a/b")).fails(2, "exclude each other")

	// One who may ask but not approve leaves no request behind either.
	c.do(http.MethodPost, "/apis/rbac.authorization.k8s.io/v1/clusterroles", `{"metadata": {"name": "asker"}, "rules": [
		{"apiGroups": ["certificates.k8s.io"], "resources": ["certificatesigningrequests"], "verbs": ["create", "get", "delete"]}]}`)
	c.do(http.MethodPost, "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings", `{"metadata": {"name": "asker"},
		"roleRef": {"kind": "ClusterRole", "name": "asker"}, "subjects": [{"kind": "User", "name": "asker"}]}`)
	m.external(q.with("token", c.token("asker"))).fails(1, "certificatesigningrequests/approval")
	lacks(t, "the list of requests", c.do(http.MethodGet, "/apis/certificates.k8s.io/v1/certificatesigningrequests", ""), "kubemint-")
}

func TestAHandOverInOneApply(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		c, p := sharedCluster(t), providerProject(t, engine, "hand-over")
		c.namespace = unique("handed-over")
		p = p.with("TF_VAR_namespace="+c.namespace,
			"TF_VAR_admin_kubeconfig="+p.write("admin.yaml", c.kubeconfig(&api.AuthInfo{Token: c.token("admin")})))
		p.init().apply().ok()
		var creators []string
		for _, r := range must(c.Audit())(t) {
			if path, _, _ := strings.Cut(r.RequestURI, "?"); r.Verb == "create" && path == "/api/v1/namespaces/"+c.namespace+"/configmaps" {
				creators = append(creators, r.User.Username)
			}
		}
		equal(t, "who made the ConfigMap", creators, []string{"system:serviceaccount:" + c.namespace + ":deployer"})
		p.planIsEmpty()

		// Renaming the role replaces the binding that `after` names.
		p.write("rename_override.tf", `resource "kubernetes_role_v1" "deployer" {
			metadata {
				name      = "renamed"
				namespace = var.namespace
			}
		}`)
		contains(t, p.apply().ok(), "2 added", "2 destroyed")
		p.planIsEmpty()
	})
}
