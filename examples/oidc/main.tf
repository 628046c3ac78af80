# Deploy as yourself to a cluster that trusts an OIDC issuer. The first plan
# stops with the `kubemint login` command to run; later ones renew by themselves.

terraform {
  required_providers {
    kubemint = { source = "kubemint/kubemint" }
    helm     = { source = "hashicorp/helm", version = "~> 3.0" }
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

provider "kubemint" {
  host                   = var.host
  cluster_ca_certificate = var.cluster_ca_certificate
  issuer                 = var.issuer
  client_id              = "kubernetes"
  grant                  = "browser"
  scopes                 = "email groups offline_access"
}

module "cluster" { source = "../../modules/cluster-state" }

ephemeral "kubemint_endpoint" "main" { cluster = module.cluster.ref }

provider "helm" { kubernetes = ephemeral.kubemint_endpoint.main.helm }

resource "helm_release" "greeting" {
  name  = "greeting"
  chart = "../chart"
}
