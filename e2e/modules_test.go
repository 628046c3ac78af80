//go:build unix

package e2e

import (
	"os"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd/api"
)

// A precondition fails the plan only if its condition is known, so its failure
// shows a known host, and no provider is left to fall back on localhost.
const pendingChange = `
variable "kubeconfig" {}
variable "tag" {}
variable "probe" { default = false }

resource "terraform_data" "cluster" {
  input = var.tag
}

locals {
  kubeconfig = terraform_data.cluster.id == "" ? "" : var.kubeconfig
}

module "data" {
  source     = "../../modules/cluster"
  kubeconfig = local.kubeconfig
}

module "ephemeral" {
  source     = "../../modules/cluster-ephemeral"
  kubeconfig = local.kubeconfig
}

data "external" "direct" {
  program = ["kubemint", "external"]
  query   = { kubeconfig = terraform_data.cluster.id == "" ? "" : var.kubeconfig }
}
`

func TestHostIsKnownWhileTheClusterHasAPendingChange(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		c := sharedCluster(t)
		p := checkOut(t, engine, "test").with("TF_VAR_kubeconfig=" + c.kubeconfig(&api.AuthInfo{Token: c.token("admin")}))
		config := pendingChange
		for name, host := range map[string]string{"data": "module.data.kubernetes.host", "ephemeral": "module.ephemeral.kubernetes.host",
			"direct": "data.external.direct.result.host"} {
			config += strings.NewReplacer("NAME", name, "HOST", host, "WANT", c.Host()).Replace(`
resource "terraform_data" "NAME" {
  lifecycle {
    precondition {
      condition     = var.probe ? HOST != "WANT" : true
      error_message = "${"NAME"} is known"
    }
  }
}`)
		}
		p.write("main.tf", config)
		p.init().apply("-var=tag=old").ok()
		contains(t, p.tf("plan", "-var=tag=new").ok(), "terraform_data.cluster will be updated in-place")
		out := p.tf("plan", "-var=tag=new", "-var=probe=true").fails(1, "data is known", "ephemeral is known")
		// The control: without the module, the read is put off.
		lacks(t, "the plan's errors", out.stderr, "direct is known")
	})
}

func TestWorkspacesWithOneNameNeverCrossClusters(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		dev, prod := sharedCluster(t), ownCluster(t)
		check(t, prod.Start(t.Context()))
		p := checkOut(t, engine, "test")
		p.write("main.tf", `
variable "kubeconfig" {}
module "access" {
  source     = "../../modules/cluster"
  name       = "app"
  kubeconfig = var.kubeconfig
}
resource "terraform_data" "deploy" {
  input = module.access.kubeconfig_relpath
  provisioner "local-exec" {
    command     = "kubectl auth whoami -o 'jsonpath={.status.userInfo.username}' >${terraform.workspace}.user"
    environment = { KUBECONFIG = self.input }
  }
}`)
		p.init()
		for _, w := range []struct {
			name string
			c    cluster
		}{{"dev", dev}, {"prod", prod}} {
			p.tf("workspace", "new", w.name).ok()
			p.with("TF_VAR_kubeconfig="+w.c.kubeconfig(&api.AuthInfo{Token: w.c.token(w.name)})).tf("plan", "-out="+w.name+".tfplan").ok()
		}
		for _, name := range []string{"dev", "prod"} {
			p.with("TF_WORKSPACE="+name).tf("apply", name+".tfplan").ok()
			// Each cluster accepts only its own tokens.
			equal(t, "the user", contents(p.path(name+".user")), name)
		}
		equal(t, "kubeconfigs", len(must(os.ReadDir(p.path(".terraform/kubemint")))(t)), 2)
	})
}

// The module's spec must hash as the query does, whatever the types of its values.
func TestModuleCarriesEveryTypeOfValue(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		c := sharedCluster(t)
		p := checkOut(t, engine, "test").with("TF_VAR_secret="+c.Secret, "TF_VAR_host="+c.Address(), "TF_VAR_namespace="+c.namespace)
		p.write("main.tf", `
variable "secret" {}
variable "host" {}
variable "namespace" {}
module "access" {
  source         = "../../modules/cluster"
  host           = var.host
  insecure       = true
  plugin_command = "lab"
  plugin_args    = ["token", "admin-<é&\"$${x}>", "1h", "mints"]
  plugin_env     = { LAB_SECRET = var.secret }
  after          = { any = ["thing"] }
}
provider "helm" { kubernetes = module.access.kubernetes }
resource "helm_release" "app" {
  name      = "app"
  namespace = var.namespace
  chart     = "../chart"
}`)
		p.init().tf("plan", "-out=app.tfplan").ok()
		p.wipe()
		p.tf("apply", "app.tfplan").ok()
		equal(t, "users who deployed", c.writers(), []string{`admin-<é&"${x}>`})
		equal(t, "mints at plan and, after the wipe, at apply", lines(p.path("mints")), 2)
	})
}
