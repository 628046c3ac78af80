//go:build unix

package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubemint/kubemint/internal/testutil"
)

// The grant writes two kubeconfigs: one that is missing at the first plan, and one that a dead cluster has left.
const afterGrant = `
variable "namespace" {}
variable "source_file" { default = "live" }
variable "greeting" { default = "hello" }

resource "terraform_data" "grant" {
  triggers_replace = var.source_file
  provisioner "local-exec" {
    command = "cp ${var.source_file} new && mv new missing && cp missing new && mv new stale && wc -l <$AUDIT_LOG >audited"
  }
}

module "data_missing" {
  source      = "../../modules/cluster"
  config_path = "missing"
  after       = terraform_data.grant.id
}
module "data_stale" {
  source      = "../../modules/cluster"
  config_path = "stale"
  after       = terraform_data.grant.id
}
module "ephemeral_missing" {
  source      = "../../modules/cluster-ephemeral"
  config_path = "missing"
  wait        = "10s"
  after       = terraform_data.grant.id
}
module "ephemeral_stale" {
  source      = "../../modules/cluster-ephemeral"
  config_path = "stale"
  wait        = "10s"
  after       = terraform_data.grant.id
}
module "tunnel" {
  source      = "../../modules/tunnel"
  config_path = "missing"
  target      = "svc/app"
  port        = 80
  after       = terraform_data.grant.id
}
module "ephemeral_tunnel" {
  source      = "../../modules/tunnel-ephemeral"
  config_path = "missing"
  target      = "svc/app"
  port        = 80
  after       = terraform_data.grant.id
}

provider "helm" { kubernetes = module.data_missing.kubernetes }
provider "helm" {
  alias      = "ephemeral"
  kubernetes = module.ephemeral_stale.kubernetes
}
provider "kubernetes" {
  host                   = module.data_stale.host
  cluster_ca_certificate = module.data_stale.cluster_ca_certificate
  exec {
    api_version = module.data_stale.exec.api_version
    command     = module.data_stale.exec.command
    args        = module.data_stale.exec.args
  }
}

resource "helm_release" "data" {
  name      = "data"
  namespace = var.namespace
  chart     = "../chart"
  values    = [yamlencode({ greeting = var.greeting })]
}
resource "helm_release" "ephemeral" {
  provider  = helm.ephemeral
  name      = "ephemeral"
  namespace = var.namespace
  chart     = "../chart"
  values    = [yamlencode({ greeting = var.greeting })]
}
resource "kubernetes_config_map_v1" "plain" {
  metadata {
    name      = "plain"
    namespace = var.namespace
  }
  data = { greeting = var.greeting }
}

# A precondition fails the plan only if its condition is known.
variable "probe" { default = false }
resource "terraform_data" "probe" {
  lifecycle {
    precondition {
      condition = !var.probe || "" == join("", [
        module.data_missing.host, module.data_stale.kubeconfig_relpath, module.ephemeral_missing.host, module.ephemeral_stale.host,
        module.tunnel.address, module.ephemeral_tunnel.address,
      ])
      error_message = "The settings are known."
    }
  }
}
`

// requestsOf returns a user's requests, from the given line of the audit log on.
func (c cluster) requestsOf(user string, from int) (requests []string) {
	for _, r := range must(c.Audit())(c.t)[from:] {
		if r.User.Username == user {
			requests = append(requests, r.Verb+" "+r.RequestURI)
		}
	}
	return requests
}

func isWrite(request string) bool {
	return !strings.HasPrefix(request, "get ") && !strings.HasPrefix(request, "list ")
}

func TestAfterOrdersTheProvidersAndKeepsTheirSettingsKnown(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		c, user := sharedCluster(t), unique("admin")
		p := checkOut(t, engine, "test").with("TF_VAR_namespace="+c.namespace, "AUDIT_LOG="+c.Dir+"/audit.log")
		p.stopTunnelsAtEnd()
		live := c.kubeconfig(&api.AuthInfo{Token: c.token(user)})
		elsewhere := strings.Replace(live, c.Address(), fmt.Sprint("127.0.0.1:", testutil.FreePort()), 1)
		p.write("live", live)
		p.write("stale", elsewhere)
		p.write("elsewhere", elsewhere)
		p.write("main.tf", afterGrant)
		p.init().apply().ok()
		equal(t, "greetings", c.greetings("data", "ephemeral", "plain"), []string{"hello", "hello", "hello"})

		// No provider runs in this plan, and the test ends here if one would dial localhost.
		const replace = "-replace=terraform_data.grant"
		p.tf("plan", replace, "-var=probe=true", "-target=terraform_data.probe").fails(1, "The settings are known")
		if t.Failed() {
			return
		}
		before := len(must(c.Audit())(t))
		contains(t, p.apply(replace).ok(), "1 added, 0 changed, 1 destroyed")
		requests := c.requestsOf(user, before)
		if len(requests) == 0 || slices.ContainsFunc(requests, isWrite) {
			t.Errorf("want reads and no write, got %q", requests)
		}

		p.apply("-var=source_file=elsewhere", "-var=greeting=moved").fails(1, "Apply again")
		equal(t, "requests after the move", c.requestsOf(user, decode[int](t, contents(p.path("audited")))), nil)
		contains(t, p.tf("state", "list").ok(), "helm_release.data", "helm_release.ephemeral", "kubernetes_config_map_v1.plain")
	})
}

// The fixture is what the first release's binary and modules made of its main.tf. It is never made again.
func TestAStackOfFormat1GainsOnlyTheModulesGuards(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		p := checkOut(t, engine, "test")
		p.stopTunnelsAtEnd()
		check(t, os.CopyFS(p.dir, os.DirFS("testdata/format1/stack")))
		check(t, os.Rename(p.path("state.json"), p.path("terraform.tfstate")))
		contains(t, p.init().apply().ok(), "module.named.terraform_data.first_plan: Creation", "2 added, 0 changed, 0 destroyed")
		p.planIsEmpty()
	})
}

func TestARecipeAndItsStoredSecretOfFormat1Open(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.run("sh", "-c", `umask 077 && mkdir -p "$1" && cp -R "$0/store/." "$1"`, repo+"/e2e/testdata/format1", m.cache()).ok()
	recipe := decode[[]string](t, contents("testdata/format1/recipe.json"))
	equal(t, "token", m.run("kubemint", recipe...).credential().Status.Token, "example")
}
