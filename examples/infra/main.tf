# An application team that holds only an Infra access key:
#
#   INFRA_ACCESS_KEY=… terraform apply
#
# The cluster's address is looked up, and Terraform never sees the key.

terraform {
  required_providers {
    kubemint   = { source = "kubemint/kubemint" }
    kubernetes = { source = "hashicorp/kubernetes", version = "~> 3.0" }
  }
}

variable "infra_url" {
  type = string
}

variable "destination" {
  type = string
}

variable "namespace" {
  type = string
}

provider "kubemint" {
  infra_url      = var.infra_url
  destination    = var.destination
  access_key_env = "INFRA_ACCESS_KEY"
}

module "cluster" { source = "../../modules/cluster-state" }

ephemeral "kubemint_endpoint" "main" { cluster = module.cluster.ref }

provider "kubernetes" {
  host                   = ephemeral.kubemint_endpoint.main.host
  token                  = ephemeral.kubemint_endpoint.main.token
  cluster_ca_certificate = ephemeral.kubemint_endpoint.main.cluster_ca_certificate
}

resource "kubernetes_config_map_v1" "app" {
  metadata {
    name      = "app"
    namespace = var.namespace
  }
  data = { greeting = "hello" }
}
