//go:build unix

package e2e

import (
	"net"
	"net/http"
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
		p.apply().ok() // so that the state has a ref which names the cluster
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

// writeOutageAtDestroy writes a stack whose destroy creates the file "outage" once the endpoint is in use, just before helm's turn.
func (p project) writeOutageAtDestroy() {
	p.write("main.tf", wiring+pendingHost+workloads+outageAtDestroy)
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
		contains(t, p.tf("destroy", "-auto-approve").ok(), "kubemint retried requests", "the server answered 503")
		equal(t, "the outage came and went", refused.Load() > 6, true)
		equal(t, "ConfigMaps left", c.configMaps(), nil)
	})
}

// Each stack has another resource that fails too, so the engine never closes the endpoint.
func TestProviderKeepsAReleaseThatItCouldNotRemove(t *testing.T) {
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
		p.init()
		log := p.path("kubemint.log")
		for name, during := range map[string]func(*job){
			"a long outage": nil,
			"Ctrl-C":        func(j *job) { check(t, j.cmd.Process.Signal(os.Interrupt)) },
			"a kill of the provider": func(*job) {
				holds := regexp.MustCompile(`msg=retrying pid=(\d+)`).FindAllStringSubmatch(contents(log), -1)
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
					return regexp.MustCompile(`msg=retrying .*path=/version`).MatchString(contents(log))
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

func TestTheProviderLogsAndEndsWithAKilledEngine(t *testing.T) {
	t.Parallel()
	c := sharedCluster(t)
	token := c.token("admin")
	p := providerProject(t, "terraform", "test").on(c, token)
	p.write("main.tf", wiring+pendingHost+workloads+`
resource "terraform_data" "pause" {
  depends_on = [helm_release.app]
  provisioner "local-exec" {
    command     = "echo $ADDRESS >address; while [ -e address ]; do sleep 0.1; done >/dev/null 2>&1"
    environment = { ADDRESS = ephemeral.kubemint_endpoint.main.host }
  }
}`)
	ours, theirs := p.path("kubemint.log"), p.path("terraform.log")
	apply := p.init().with("KUBEMINT_LOG="+ours, "TF_LOG_PROVIDER=debug", "TF_LOG_PATH="+theirs).start("", p.engine, "apply", "-auto-approve")
	t.Cleanup(func() { _ = syscall.Kill(-apply.cmd.Process.Pid, syscall.SIGKILL) }) // the other providers stay
	eventually(t, "the apply pauses", func() bool { return lines(p.path("address")) > 0 })
	check(t, apply.cmd.Process.Kill())
	address := strings.TrimSpace(strings.TrimPrefix(contents(p.path("address")), "https://"))
	eventually(t, "the endpoint's port is closed", func() bool {
		conn, err := net.Dial("tcp", address)
		if err == nil {
			_ = conn.Close()
		}
		return err != nil
	})
	for _, log := range []string{contents(ours), contents(theirs)} {
		contains(t, log, "mode=stand-in", "verb=POST path=/api/v1/namespaces/"+c.namespace+"/secrets status=201 took=")
		lacks(t, "the log", log, token)
	}
}
