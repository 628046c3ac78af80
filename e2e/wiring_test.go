//go:build unix

package e2e

import (
	"strings"
	"testing"
)

// releasedStateModule is modules/cluster-state as the last release had it, with no guard of its own.
const releasedStateModule = `
terraform {
  required_providers {
    kubemint = { source = "kubemint/kubemint" }
  }
}
resource "kubemint_cluster" "this" {}
locals { after_cluster = length([kubemint_cluster.this.id]) }
data "kubemint_plan" "this" { after = local.after_cluster }
output "ref" { value = data.kubemint_plan.this.ref }
`

// dependentModules has a release whose namespace comes from a data source, under a module's depends_on.
// Whatever puts that read off replaces the release.
func (p project) dependentModules() {
	p.write("dependent.tf", `
module "first" {
  source    = "./first"
  namespace = var.namespace
}
module "second" {
  source     = "./second"
  namespace  = var.namespace
  depends_on = [module.first]
}`)
	p.write("first/main.tf", `
variable "namespace" {}
resource "kubernetes_config_map_v1" "first" {
  metadata {
    name      = "first"
    namespace = var.namespace
  }
}`)
	p.write("second/main.tf", `
variable "namespace" {}
data "kubernetes_namespace_v1" "this" {
  metadata { name = var.namespace }
}
resource "helm_release" "db" {
  name      = "db"
  namespace = data.kubernetes_namespace_v1.this.id
  chart     = "../chart"
}`)
}

func TestProviderRefusesWiringThatLosesState(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		c := sharedCluster(t)
		p := providerProject(t, engine, "test").on(c, c.token("admin"))
		p.write("released/main.tf", releasedStateModule)
		sound := strings.Replace(wiring, "../../modules/cluster-state", "./released", 1) + pendingHost + workloads
		p.write("main.tf", sound)
		p.init().apply().ok()
		state := contents(p.path("terraform.tfstate"))

		for _, argument := range []string{`source = "./released"`, "cluster = module.cluster.ref"} {
			p.write("main.tf", strings.Replace(sound, "{ "+argument+" }", "{\n"+argument+"\ndepends_on = [terraform_data.cluster]\n}", 1))
			p.apply("-var=tag=second").fails(1, "Unsafe wiring at main.tf:", "depends_on can defer", "set `after`")
			equal(t, "the state's releases", p.state().ids("helm_release"), decode[savedState](t, state).ids("helm_release"))
		}

		p.write("main.tf", sound)
		p.set("after = terraform_data.cluster.id")
		p.dependentModules()
		p.init()
		if engine == "tofu" {
			p.apply().fails(1, "Unsafe wiring at dependent.tf:9", "OpenTofu 1.12.6")
			p.write("dependent.tf", strings.Replace(contents(p.path("dependent.tf")), "depends_on = [module.first]", "", 1))
		}
		p.apply().ok()
		p.planIsEmpty()
		equal(t, "ConfigMaps", c.configMaps(), []string{"app", "db", "first", "plain"})
	})
}
