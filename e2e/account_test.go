//go:build unix

package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubemint/kubemint/e2e/lab"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/cluster/hop/hoptest"
)

// Each kubectl gets its credential from the recipe, and appends whom the cluster takes it for.
const whoamiThrice = `for i in 1 2 3; do kubectl auth whoami -o 'jsonpath={.status.userInfo.username} ' >>users; done`

func TestAnUnknownPluginFollowsASwitchAndRunsOnceInARun(t *testing.T) {
	t.Parallel()
	c, p := sharedCluster(t), checkOut(t, "terraform", "test")
	p = p.with(lab.SecretVar + "=" + c.Secret)
	plugin := p.script("plugin", `exec lab token "$(cat account)" 1h mints`)
	p.write("config", c.kubeconfig(execUser(plugin)))
	p.write("main.tf", `
module "access" {
  source      = "../../modules/cluster"
  config_path = "config"
}
resource "terraform_data" "deploy" {
  triggers_replace = timestamp()
  provisioner "local-exec" {
    command     = "`+whoamiThrice+`"
    environment = { KUBECONFIG = module.access.kubeconfig_path }
  }
}`)
	p.init()
	// Under Terraform, the module's read and kubectl have different variables, and so an entry each.
	for most, command := range map[int][]string{
		1: {"kubemint", "run", "--kubeconfig=config", "--", "sh", "-c", whoamiThrice},
		2: {"terraform", "apply", "-auto-approve"},
	} {
		for _, account := range []string{"alice", "bob"} {
			p.write("account", account)
			p.write("users", "")
			p.write("mints", "")
			p.run(command[0], command[1:]...).ok()
			equal(t, command[0]+"'s users", contents(p.path("users")), strings.Repeat(account+" ", 3))
			if mints := lines(p.path("mints")); mints > most {
				t.Errorf("%s minted %d times", command[0], mints)
			}
		}
	}
	p.run("kubemint", "run", "--kubeconfig=config", "--", "true").ok()
	equal(t, "credentials that outlive their runs", p.stored("credentials"), nil)
}

// No provider is configured here, so none can fall back on localhost.
const guardedModules = `
variable "tag" { default = "old" }
variable "allow" { default = false }
resource "terraform_data" "cluster" {
  triggers_replace = var.tag
}
locals {
  path = terraform_data.cluster.id == "" ? "" : "config"
}
module "data" {
  source        = "../../modules/cluster"
  config_path   = local.path
  allow_unknown = var.allow
}
module "ephemeral" {
  source        = "../../modules/cluster-ephemeral"
  config_path   = local.path
  allow_unknown = var.allow
}
resource "terraform_data" "uses" {
  triggers_replace = timestamp()
  provisioner "local-exec" { command = "echo ${module.ephemeral.host} >reached" }
}
`

func TestTheModulesStopAPlanThatLosesItsCluster(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		c, p := sharedCluster(t), checkOut(t, engine, "test")
		config := c.kubeconfig(&api.AuthInfo{Token: c.token("admin")})
		p.write("config", config)
		p.write("main.tf", guardedModules)
		p.init().tf("plan", "-out=first.tfplan").ok()
		p.tf("apply", "first.tfplan").ok()

		out := p.tf("plan", "-var=tag=new").fails(1, "modules/cluster/main.tf", "modules/cluster-ephemeral/main.tf")
		contains(t, out.stderr, "cluster_is_unknown_so_apply_it_first_with_target")
		p.tf("plan", "-var=tag=new", "-target=terraform_data.uses").fails(1, "cluster_is_unknown")
		p.tf("plan", "-var=tag=new", "-var=allow=true").ok()
		p.apply("-var=tag=new", "-target=terraform_data.cluster").ok()

		// The same server under another name stands for another cluster.
		p.tf("plan", "-var=tag=new", "-out=saved.tfplan").ok()
		check(t, os.Remove(p.path("reached")))
		p.write("config", strings.Replace(config, "127.0.0.1", "localhost", 1))
		p.tf("apply", "saved.tfplan").fails(1, "Apply again")
		equal(t, "the apply went on", exists(p.path("reached")), false)
		p.write("config", config)
		p.tf("destroy", "-auto-approve", "-var=tag=new").ok()
	})
}

func TestRunProxyLeavesAProvidersOwnHostAndExecAlone(t *testing.T) {
	t.Parallel()
	c, p := sharedCluster(t), checkOut(t, "terraform", "test")
	own := unique("admin")
	p = p.with(lab.SecretVar+"="+c.Secret, "KUBECONFIG="+p.write("config", c.kubeconfig(&api.AuthInfo{Token: c.token("admin")})))
	p.write("main.tf", fmt.Sprintf(`
provider "kubernetes" {}
provider "kubernetes" {
  alias                  = "own"
  host                   = %q
  cluster_ca_certificate = %q
  exec {
    api_version = "client.authentication.k8s.io/v1beta1"
    command     = "lab"
    args        = ["token", %q, "1h", "mints"]
  }
}
resource "kubernetes_config_map_v1" "proxied" {
  metadata {
    name      = "proxied"
    namespace = %[4]q
  }
}
resource "kubernetes_config_map_v1" "own" {
  provider = kubernetes.own
  metadata {
    name      = "own"
    namespace = %[4]q
  }
}`, c.Host(), c.CA.Certificate, own, c.namespace))
	p.init().run("kubemint", "run", "--proxy", "--", "terraform", "apply", "-auto-approve").ok()
	equal(t, "users who wrote", c.writers(), []string{"admin", own})
	// A block with a host and no exec keeps the recipe, which does not give the token away.
	p.run("kubemint", "run", "--proxy", "--", "sh", "-c", `kubectl --kubeconfig="$KUBE_CONFIG_PATH" "$@" get --raw=/api`, "sh",
		"--server="+c.Host(), "--insecure-skip-tls-verify").fails(1, "this recipe was made for")
}

func TestAProxyCommandCanPrompt(t *testing.T) {
	t.Parallel()
	c, m := sharedCluster(t), newMachine(t)
	b := hoptest.New(t, map[string]string{c.Address(): c.Address()}).Start()
	command := m.script("carry", `kill -INT $$; printf Code: >/dev/tty; read -r code </dev/tty; [ "$code" = 123 ] && exec socat - TCP:$1:$2`)
	s := query(b.Spec().With(spec.Spec(c.query("token", c.token("someone"), "ssh_proxy_command", `["`+command+`", "%h", "%p"]`))))
	terminal := m.with("KUBEMINT_SPEC="+s.String()).atTerminal("kubemint", "whoami")
	eventually(t, "the prompt shows", func() bool { return strings.Contains(terminal.text(), "Code:") })
	must(terminal.WriteString("123\n"))(t)
	check(t, terminal.wait())
	eventually(t, "the answer shows", func() bool { return strings.Contains(terminal.text(), "someone") })
}
