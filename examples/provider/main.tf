# One apply creates a cluster, installs a CRD with helm, and creates a custom and
# a built-in kubernetes_manifest. A later one changes the cluster together with
# its releases. `make demo` runs both.

terraform {
  required_providers {
    kubemint   = { source = "kubemint/kubemint" }
    kubernetes = { source = "hashicorp/kubernetes", version = "~> 3.0" }
    helm       = { source = "hashicorp/helm", version = "~> 3.0" }
  }
}

variable "greeting" {
  type    = string
  default = "hello"
}

variable "releases" {
  type    = set(string)
  default = ["web", "worker"]
}

variable "cluster_gone" {
  description = "ID of a cluster that is being replaced or no longer exists."
  type        = string
  default     = null
}

provider "kubemint" {
  kubeconfig   = local.kubeconfig
  crds         = [data.helm_template.operator.manifest]
  cluster_gone = var.cluster_gone
}

module "cluster" { source = "../../modules/cluster-state" }

ephemeral "kubemint_endpoint" "main" { cluster = module.cluster.ref }

provider "kubernetes" {
  host                   = ephemeral.kubemint_endpoint.main.host
  token                  = ephemeral.kubemint_endpoint.main.token
  cluster_ca_certificate = ephemeral.kubemint_endpoint.main.cluster_ca_certificate
}

provider "helm" { kubernetes = ephemeral.kubemint_endpoint.main.helm }

# An alias with no cluster renders the chart, so that the plan knows its CRD.
provider "helm" { alias = "offline" }

data "helm_template" "operator" {
  provider     = helm.offline
  name         = "operator"
  chart        = "./operator"
  include_crds = true
}

resource "helm_release" "operator" {
  name  = "operator"
  chart = "./operator"
}

resource "helm_release" "app" {
  for_each = var.releases
  name     = each.key
  chart    = "../chart"
  values   = [yamlencode({ greeting = var.greeting })]
}

resource "kubernetes_manifest" "custom" {
  manifest = {
    apiVersion = "example.com/v1"
    kind       = "Greeting"
    metadata   = { name = "custom", namespace = "default" }
    spec       = { text = var.greeting }
  }
  depends_on = [helm_release.operator]
}

resource "kubernetes_manifest" "built_in" {
  manifest = {
    apiVersion = "apps/v1"
    kind       = "Deployment"
    metadata   = { name = "built-in", namespace = "default" }
    spec = {
      selector = { matchLabels = { app = "greeter" } }
      template = {
        metadata = { labels = { app = "greeter" } }
        spec     = { containers = [{ name = "greeter", image = "busybox", args = ["echo", var.greeting] }] }
      }
    }
  }
}

output "cluster_id" {
  value = module.cluster.id
}
