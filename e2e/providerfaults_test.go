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
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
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
		p.apply().fails(1, "cannot look up the release "+c.namespace+"/app", `User "deployer" cannot list`)
		p.set()
		p.apply("-var=tag=second").fails(1, "403 Forbidden")
		equal(t, "the state", contents(p.path("terraform.tfstate")), state)
		p.tf("destroy", "-auto-approve", "-refresh=false").fails(1, "403 Forbidden")
		equal(t, "releases in the state", p.state().ids("helm_release"), []string{"app"})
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
		contains(t, p.tf("destroy", "-auto-approve").ok(), "kubemint held requests", "the server answered 503")
		equal(t, "the outage came and went", refused.Load() > 6, true)
		equal(t, "ConfigMaps left", c.configMaps(), nil)
	})
}

// Each stack has another resource that fails too, so the engine never closes the endpoint.
func TestProviderKeepsAReleaseThatItCouldNotRemove(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		c := sharedCluster(t)
		p := providerProject(t, engine, "test").on(c, c.token("admin"))
		var refused atomic.Int32
		marker := p.path("outage")
		p = p.with("TF_VAR_host=" + gateway(c, func(*http.Request) bool { return exists(marker) && refused.Add(1) > 0 }))
		p.writeOutageAtDestroy()
		p.write("late.tf", `
resource "kubernetes_config_map_v1" "late" {
  metadata {
    name      = "late"
    namespace = var.namespace
  }
}`)
		p.write("late_override.tf", `resource "terraform_data" "outage" { input = kubernetes_config_map_v1.late.id }`)
		p.init()
		log := p.path("kubemint.log")
		for name, during := range map[string]func(*job){
			"a long outage": nil,
			"Ctrl-C":        func(j *job) { check(t, j.cmd.Process.Signal(os.Interrupt)) },
			"a kill of the provider": func(*job) {
				holds := regexp.MustCompile(`msg=holding pid=(\d+)`).FindAllStringSubmatch(contents(log), -1)
				check(t, syscall.Kill(must(strconv.Atoi(holds[len(holds)-1][1]))(t), syscall.SIGKILL))
			},
		} {
			p.set(`wait = "10m"`) // longer than the test gives a command
			if during == nil {
				p.set(`wait = "2s"`)
			}
			p.apply().ok()
			_ = os.Remove(log)
			destroy := p.with("KUBEMINT_LOG="+log).start("", engine, "destroy", "-auto-approve")
			if during != nil {
				eventually(t, "helm's look-up is held", func() bool {
					return regexp.MustCompile(`msg=holding .*/secrets`).MatchString(contents(log))
				})
				during(destroy)
			}
			destroy.wait().fails(1, "cannot look up the release "+c.namespace+"/app")
			equal(t, "releases in the state after "+name, p.state().ids("helm_release"), []string{"app"})
			check(t, os.Remove(marker))
		}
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
			`cluster_gone = true`:                "cluster_gone must be the ID of a cluster",
			`plugin_env = { A = null }`:          "plugin_env must be",
		} {
			p.write("provider.tf", "provider \"kubemint\" {\n"+argument+"\n}")
			p.tf("plan").fails(1, want, "2: "+argument)
		}
	})
}
