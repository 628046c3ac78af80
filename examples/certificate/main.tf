# Deploy as a user of your choosing, on client certificates of 15 minutes. The
# administrator's kubeconfig only requests and approves them.

terraform {
  required_providers {
    kubemint = { source = "kubemint/kubemint" }
    helm     = { source = "hashicorp/helm", version = "~> 3.0" }
  }
}

variable "admin_kubeconfig" {
  type = string
}

provider "kubemint" {
  config_path         = var.admin_kubeconfig
  certificate_subject = "CN=pipeline,O=deployers"
  ttl                 = "15m"
}

module "cluster" { source = "../../modules/cluster-state" }

ephemeral "kubemint_endpoint" "main" { cluster = module.cluster.ref }

provider "helm" { kubernetes = ephemeral.kubemint_endpoint.main.helm }

resource "helm_release" "greeting" {
  name  = "greeting"
  chart = "../chart"
}
