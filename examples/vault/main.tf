# Deploy from a GitLab job on tokens from Vault's Kubernetes secrets engine.
# The job declares an ID token named VAULT_ID_TOKEN, and sets VAULT_ADDR.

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

module "access" {
  source                 = "../../modules/cluster"
  host                   = var.host
  cluster_ca_certificate = var.cluster_ca_certificate
  role                   = "deployer"
  namespace              = "default"
  auth_role              = "pipeline"
  jwt_env                = "VAULT_ID_TOKEN"
}

provider "helm" {
  kubernetes = module.access.kubernetes
}

resource "helm_release" "greeting" {
  name  = "greeting"
  chart = "../chart"
}
