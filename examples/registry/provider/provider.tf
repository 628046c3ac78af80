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

provider "helm" { kubernetes = ephemeral.kubemint_endpoint.main.helm }
