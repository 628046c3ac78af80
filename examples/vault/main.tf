# Deploy from a GitLab job on tokens from Vault's Kubernetes secrets engine.
# The job declares an ID token named VAULT_ID_TOKEN, and sets VAULT_ADDR.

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

provider "kubemint" {
  host                   = var.host
  cluster_ca_certificate = var.cluster_ca_certificate
  role                   = "deployer"
  namespace              = "default"
  auth_role              = "pipeline"
  jwt_env                = "VAULT_ID_TOKEN"
}

module "cluster" { source = "../../modules/cluster-state" }

ephemeral "kubemint_endpoint" "main" { cluster = module.cluster.ref }

provider "helm" { kubernetes = ephemeral.kubemint_endpoint.main.helm }

resource "helm_release" "greeting" {
  name  = "greeting"
  chart = "../chart"
}
