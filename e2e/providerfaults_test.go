//go:build unix

package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"testing"
)

func TestProviderWhenTheIdentityLosesItsRole(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		c := sharedCluster(t)
		const bindings = "/apis/rbac.authorization.k8s.io/v1/NS/rolebindings"
		c.do(http.MethodPost, bindings, `{"metadata": {"name": "deployer"}, "subjects": [{"kind": "User", "name": "deployer"}],
			"roleRef": {"kind": "ClusterRole", "name": "cluster-admin"}}`)
		p := providerProject(t, engine, "test").on(c, c.token("deployer"))
		// Only helm, since the kubernetes provider would fail the plan by itself.
		release, _, _ := strings.Cut(workloads, `resource "kubernetes_config_map_v1"`)
		p.write("main.tf", wiring+pendingHost+release)
		p.init().apply().ok()
		state := contents(p.path("terraform.tfstate"))

		p.with("KUBE_INSECURE=true").tf("plan").fails(1, "KUBE_INSECURE")

		c.do(http.MethodDelete, bindings+"/deployer", "")
		p.set(`cluster_gone = "` + p.state().ids("kubemint_cluster")[0] + `"`) // which never covers a 403
		p.apply().fails(1, c.namespace+"/app: 403 Forbidden", `User "deployer" cannot list`, "the state is as it was")
		p.set()
		p.apply("-var=tag=second").fails(1, c.namespace+"/app: 403 Forbidden")
		equal(t, "the state", contents(p.path("terraform.tfstate")), state)
	})
}

// gateway returns the URL of a proxy to c that answers 503 whenever down says so.
func gateway(c cluster, down func(*http.Request) bool) string {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(c.CA.Certificate))
	forward := httputil.NewSingleHostReverseProxy(must(url.Parse(c.Host()))(c.t))
	forward.Transport = &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if down(r) {
			http.Error(w, "no healthy upstream", http.StatusServiceUnavailable)
			return
		}
		forward.ServeHTTP(w, r)
	}))
	server.TLS = &tls.Config{Certificates: []tls.Certificate{must(c.Admin.TLS())(c.t)}}
	server.StartTLS()
	c.t.Cleanup(server.Close)
	return server.URL
}

// writeOutageAtDestroy writes a stack whose destroy creates the file "outage" once the endpoint is in use, just before helm's turn.
func (p project) writeOutageAtDestroy() {
	p.write("main.tf", wiring+pendingHost+workloads+`
resource "terraform_data" "outage" {
  depends_on = [helm_release.app]
  provisioner "local-exec" {
    when    = destroy
    command = "touch outage"
  }
}`)
	p.write("order_override.tf", `resource "kubernetes_config_map_v1" "plain" { data = { after = terraform_data.outage.id } }`)
}

func TestProviderOrphansNoReleaseInAShortOutage(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		c := sharedCluster(t)
		p := providerProject(t, engine, "test").on(c, c.token("admin"))
		var refused atomic.Int32
		marker := p.path("outage")
		p = p.with("TF_VAR_host=" + gateway(c, func(*http.Request) bool { return exists(marker) && refused.Add(1) <= 6 }))
		p.writeOutageAtDestroy()
		p.init().apply().ok()
		p.destroy()
		equal(t, "the outage came and went", refused.Load() > 6, true)
		equal(t, "ConfigMaps left", c.configMaps(), nil)
	})
}

// Another resource fails too, so the engine never closes the endpoint.
func TestProviderNamesAReleaseThatALongOutageOrphaned(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		c := sharedCluster(t)
		p := providerProject(t, engine, "test").on(c, c.token("admin"))
		marker := p.path("outage")
		p = p.with("TF_VAR_host=" + gateway(c, func(*http.Request) bool { return exists(marker) }))
		p.writeOutageAtDestroy()
		p.write("late.tf", `
resource "kubernetes_config_map_v1" "late" {
  metadata {
    name      = "late"
    namespace = var.namespace
  }
}`)
		p.write("late_override.tf", `resource "terraform_data" "outage" { input = kubernetes_config_map_v1.late.id }`)
		p.set(`wait = "30s"`)
		p.init().apply().ok()
		p.tf("destroy", "-auto-approve").fails(1)

		check(t, os.Remove(marker))
		equal(t, "ConfigMaps left", c.configMaps(), []string{"app", "late"})
		contains(t, p.tf("plan", "-destroy").ok(), "may have orphaned a release", c.namespace+"/app")
	})
}

func TestProviderPointsAtBadSettings(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		p := providerProject(t, engine, "test")
		p.write("main.tf", `
terraform {
  required_providers {
    kubemint = { source = "kubemint/kubemint" }
  }
}
resource "terraform_data" "cluster" {}
module "cluster" { source = "../../modules/cluster-state" }`)
		p.init()
		for argument, want := range map[string]string{
			`wait = "soon"`:                      "wait must be a duration",
			`config_path = "missing"`:            "config_path: cannot read",
			`crds = ["crds.yaml"]`:               "Pass a file's text and not its path",
			`crds = [terraform_data.cluster.id]`: "crds must be known at plan",
			`plugin_env = { A = null }`:          "plugin_env must be",
		} {
			p.write("provider.tf", "provider \"kubemint\" {\n"+argument+"\n}")
			p.tf("plan").fails(1, want, "2: "+argument)
		}
	})
}
