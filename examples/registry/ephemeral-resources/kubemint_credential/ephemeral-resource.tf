terraform {
  required_providers {
    kubemint = { source = "kubemint/kubemint" }
  }
}

provider "kubemint" {
  config_path = "~/.kube/config"
}

module "cluster" { source = "./modules/cluster-state" }

ephemeral "kubemint_endpoint" "main" { cluster = module.cluster.ref }

ephemeral "kubemint_credential" "main" { cluster = module.cluster.ref }

provider "kubernetes" {
  host                   = ephemeral.kubemint_endpoint.main.host
  token                  = ephemeral.kubemint_endpoint.main.token
  cluster_ca_certificate = ephemeral.kubemint_endpoint.main.cluster_ca_certificate
}

resource "kubernetes_secret_v1" "example" {
  metadata { generate_name = "example-" }
  data_wo          = { token = ephemeral.kubemint_credential.main.token }
  data_wo_revision = 1
}
