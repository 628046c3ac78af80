# Deploy as a user of your choosing, on client certificates of 15 minutes. The
# administrator's kubeconfig only requests and approves them.

terraform {
  required_providers {
    helm = { source = "hashicorp/helm", version = "~> 3.0" }
  }
}

variable "admin_kubeconfig" {
  type = string
}

module "access" {
  source              = "../../modules/cluster"
  config_path         = var.admin_kubeconfig
  certificate_subject = "CN=pipeline,O=deployers"
  ttl                 = "15m"
}

provider "helm" {
  kubernetes = module.access.kubernetes
}

resource "helm_release" "greeting" {
  name  = "greeting"
  chart = "../chart"
}
