//go:build unix

package e2e

import (
	"fmt"
	"os"
	"strings"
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
		if engine == "terraform" { // OpenTofu 1.11 is refused with these
			p.dependentModules()
		}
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
		lacks(t, "the first apply", first, "Warning", "will be read during apply")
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

		elsewhere := p.in("..")
		got := elsewhere.run(kubemintPath(), "run", "--stack", "test", "--", "kubectl", "auth", "whoami").ok()
		contains(t, got, "admin-"+c.namespace)

		p.tf("state", "rm", "module.cluster", "terraform_data.script").ok()
		p.write("providers.tf", direct)
		p.run("rm", "-r", "kubemint.tf", "local.tf", "modules").ok()
		p.init().planIsEmpty()
	})
}

// The first unit stands in for a cloud's cluster. The second has the wiring from the guide.
func TestTerragruntWithADependency(t *testing.T) {
	t.Parallel()
	c := sharedCluster(t)
	p := providerProject(t, "terraform", "test").on(c, c.token("admin-"+c.namespace)).with("TG_TF_PATH=terraform", "TG_NO_COLOR=true")
	p.write("live/cluster/terragrunt.hcl", "")
	p.write("live/cluster/main.tf", `
variable "host" {}
variable "ca" {}
output "host" { value = var.host }
output "ca" { value = base64encode(var.ca) }`)
	p.write("apps/main.tf", `
terraform {
  required_providers {
    helm = { source = "hashicorp/helm" }
  }
}`+strings.Replace(workloads, "../chart", p.path("../chart"), 1))
	p.write("live/apps/terragrunt.hcl", `
terraform { source = "../../apps" }
dependency "cluster" {
  config_path  = "../cluster"
  mock_outputs = { host = "https://127.0.0.1:1", ca = "bW9jaw==" }
}
generate "providers" {
  path      = "providers.tf"
  if_exists = "overwrite"
  contents  = <<-EOF
    provider "kubemint" {
      host                   = "${dependency.cluster.outputs.host}"
      cluster_ca_certificate = base64decode("${dependency.cluster.outputs.ca}")
      token_env              = "TF_VAR_token"
    }
    module "cluster" { source = "./modules/cluster-state" }
    ephemeral "kubemint_endpoint" "main" { cluster = module.cluster.ref }
    provider "helm" { kubernetes = ephemeral.kubemint_endpoint.main.helm }
    provider "kubernetes" {
      host                   = ephemeral.kubemint_endpoint.main.host
      token                  = ephemeral.kubemint_endpoint.main.token
      cluster_ca_certificate = ephemeral.kubemint_endpoint.main.cluster_ca_certificate
    }
  EOF
}
generate "kubemint" {
  path      = "kubemint_override.tf"
  if_exists = "overwrite"
  contents  = <<-EOF
    terraform {
      required_providers {
        kubemint = { source = "kubemint/kubemint" }
      }
    }
  EOF
}`)
	live := p.in("live")
	check(t, os.CopyFS(live.path("apps/modules"), os.DirFS(p.path("../../modules"))))
	all := func(args ...string) string {
		t.Helper()
		return live.run("terragrunt", append([]string{"run", "--all", "--non-interactive", "--"}, args...)...).ok()
	}
	contains(t, all("plan"), "3 to add")
	all("apply")
	equal(t, "greetings", c.greetings("app", "plain"), []string{"hello", "hello"})
	contains(t, live.run(kubemintPath(), "whoami", "--stack", "apps").ok(), "admin-"+c.namespace)
	all("destroy")
	equal(t, "ConfigMaps", c.configMaps(), nil)
}
