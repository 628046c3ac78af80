//go:build unix

package e2e

import (
	"os"
	"strings"
	"testing"
)

func TestProviderTakesOverFromTheModule(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		c := sharedCluster(t)
		token := c.token("admin")
		p := providerProject(t, engine, "test").on(c, token)
		const variables = "variable \"host\" {}\nvariable \"ca\" {}\n"
		const settings = `
  host                   = var.host
  cluster_ca_certificate = var.ca
  token_env              = "TF_VAR_token"
}
`
		p.write("workloads.tf", variables+workloads)
		p.write("access.tf", `module "access" {
  source = "../../modules/cluster"`+settings+`provider "helm" { kubernetes = module.access.kubernetes }
`+contents(p.path("../one-apply/kubernetes.tf")))
		p.with("PATH=" + os.Getenv("PATH")).init().apply().ok()
		before := c.changes()

		p.write("access.tf", `provider "kubemint" {`+settings+wiring)
		out := p.init().apply().ok()
		contains(t, out, "1 added, 0 changed, 1 destroyed") // the modules' own bookkeeping
		lacks(t, "an apply with no inline secret", out, "Warning")
		equal(t, "changes", c.changes(), before)
	})
}

func TestProviderAliasesAndWorkspacesNeverCross(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		one := sharedCluster(t)
		two := one.another()
		p := providerProject(t, engine, "test")
		config := `
terraform {
  required_providers {
    kubemint = { source = "kubemint/kubemint" }
  }
}
variable "tag" {}
`
		for _, alias := range []string{"left", "right"} {
			config += strings.ReplaceAll(`
variable "ALIAS" { type = map(string) }
resource "terraform_data" "ALIAS" {
  input = { host = var.ALIAS.host, tag = var.tag }
}
provider "kubemint" {
  alias                  = "ALIAS"
  host                   = terraform_data.ALIAS.output.host
  cluster_ca_certificate = var.ALIAS.cluster_ca_certificate
  token                  = var.ALIAS.token
}
module "ALIAS" {
  source    = "../../modules/cluster-state"
  providers = { kubemint = kubemint.ALIAS }
}
ephemeral "kubemint_endpoint" "ALIAS" {
  provider = kubemint.ALIAS
  cluster  = module.ALIAS.ref
}
provider "helm" {
  alias      = "ALIAS"
  kubernetes = ephemeral.kubemint_endpoint.ALIAS.helm
}
resource "helm_release" "ALIAS" {
  provider  = helm.ALIAS
  name      = "${terraform.workspace}-ALIAS"
  namespace = var.ALIAS.namespace
  chart     = "../chart"
  values    = [yamlencode({ greeting = var.tag })]
}`, "ALIAS", alias)
		}
		p.write("main.tf", config)
		p.init()
		first, second := one.query("token", one.token("admin"), "namespace", one.namespace).String(),
			two.query("token", two.token("admin"), "namespace", two.namespace).String()
		workspaces := map[string]project{
			"dev":  p.with("TF_WORKSPACE=dev", "TF_VAR_left="+first, "TF_VAR_right="+second),
			"prod": p.with("TF_WORKSPACE=prod", "TF_VAR_left="+second, "TF_VAR_right="+first),
		}
		for _, w := range workspaces {
			w.apply("-var=tag=old").ok()
		}
		// Both plans read remembered clusters, and both are made before either is applied.
		for name, w := range workspaces {
			contains(t, w.tf("plan", "-var=tag=new", "-out="+name+".tfplan").ok(), "0 to add, 6 to change, 0 to destroy")
		}
		for name, w := range workspaces {
			w.tf("apply", name+".tfplan").ok()
		}
		equal(t, "the first cluster", one.configMaps(), []string{"dev-left", "prod-right"})
		equal(t, "the second cluster", two.configMaps(), []string{"dev-right", "prod-left"})
		equal(t, "greetings", append(one.greetings("dev-left", "prod-right"), two.greetings("dev-right", "prod-left")...),
			[]string{"new", "new", "new", "new"})
		equal(t, "kubeconfigs", len(must(os.ReadDir(p.path(".terraform/kubemint")))(t)), 4)
	})
}
