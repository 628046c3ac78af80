# Deploy as yourself to a cluster that trusts an OIDC issuer. The first plan
# stops with the `kubemint login` command to run; later ones renew by themselves.

terraform {
  required_providers {
    helm = { source = "hashicorp/helm", version = "~> 3.0" }
  }
}

variable "host" {
  type = string
}

variable "cluster_ca_certificate" {
  type = string
}

variable "issuer" {
  type = string
}

module "access" {
  source                 = "../../modules/cluster"
  host                   = var.host
  cluster_ca_certificate = var.cluster_ca_certificate
  issuer                 = var.issuer
  client_id              = "kubernetes"
  grant                  = "browser"
  scopes                 = "email groups offline_access"
}

provider "helm" {
  kubernetes = module.access.kubernetes
}

resource "helm_release" "greeting" {
  name  = "greeting"
  chart = "../chart"
}
