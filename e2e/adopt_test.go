//go:build unix

package e2e

import (
	"fmt"
	"testing"
)

// directProviders wires three providers as people do without kubemint, to a host that a change of var.tag makes unknown.
func directProviders(c cluster, mints string) string {
	settings := func(exec string) string {
		return fmt.Sprintf(`
  host                   = terraform_data.cluster.output.host
  cluster_ca_certificate = var.ca
  %s {
    api_version = "client.authentication.k8s.io/v1beta1"
    command     = "lab"
    args        = ["token", "admin-%s", "1h", %q]
    env         = { LAB_SECRET = var.secret }
  }
`, exec, c.namespace, mints)
	}
	return `terraform {
  required_providers {
    kubectl = { source = "alekc/kubectl" }
  }
}
variable "host" {}
variable "ca" {}
variable "secret" {}
variable "tag" { default = "first" }
resource "terraform_data" "cluster" {
  input = { host = var.host, tag = var.tag }
}
provider "kubernetes" {` + settings("exec") + `}
provider "helm" {
  kubernetes = {` + settings("exec =") + `}
}
provider "kubectl" {
  load_config_file = false` + settings("exec") + `}
resource "kubectl_manifest" "raw" {
  yaml_body = yamlencode({
    apiVersion = "v1"
    kind       = "ConfigMap"
    metadata   = { name = "raw", namespace = var.namespace }
    data       = { greeting = var.greeting }
  })
}
`
}

func TestAdoptAStackAndLeaveAgain(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		c := sharedCluster(t)
		p := providerProject(t, engine, "test").on(c, "").with("TF_VAR_secret=" + c.Secret)
		p.write("providers.tf", directProviders(c, p.path("mints")))
		p.write("workloads.tf", workloads)
		p.tf("fmt").ok()
		direct := contents(p.path("providers.tf"))
		// In two steps, so that no provider is ever without a host.
		p.init().apply("-target=terraform_data.cluster").ok()
		p.apply().ok()
		before := c.changes()

		contains(t, p.run(kubemintPath(), "check").fails(1).stdout, "providers.tf:", "terraform_data.cluster")
		p.run(kubemintPath(), "adopt", "--write").ok()
		p.run(kubemintPath(), "check").ok()
		p.tf("fmt", "-check", "-diff").ok()
		first := p.init().apply().ok()
		contains(t, first, "0 changed, 0 destroyed")
		lacks(t, "the first apply", first, "will be read during apply")
		equal(t, "changes to the cluster", c.changes(), before)
		p.planIsEmpty()

		// This is the change that the direct wiring cannot plan.
		p.write("local.tf", `
resource "terraform_data" "script" {
  provisioner "local-exec" {
    command     = "kubectl -n ${var.namespace} create configmap script --from-literal=greeting=again"
    working_dir = "/"
    environment = { KUBECONFIG = ephemeral.kubemint_endpoint.main.kubeconfig_path }
  }
}`)
		p = p.with("TF_VAR_tag=second", "TF_VAR_greeting=again")
		p.tf("plan", "-out=second.tfplan").ok()
		p.tf("apply", "second.tfplan").ok()
		equal(t, "greetings", c.greetings("app", "plain", "raw", "script"), []string{"again", "again", "again", "again"})
		equal(t, "writers", c.writers(), []string{"admin-" + c.namespace})

		p.tf("state", "rm", "module.cluster", "terraform_data.script").ok()
		p.write("providers.tf", direct)
		p.run("rm", "-r", "kubemint.tf", "local.tf", "modules").ok()
		p.init().planIsEmpty()
	})
}
