# Deploy to an AKS cluster that uses Entra, with no kubelogin. The service
# principal is the azurerm provider's own: ARM_CLIENT_ID and ARM_CLIENT_SECRET.

terraform {
  required_providers {
    kubemint = { source = "kubemint/kubemint" }
    azurerm  = { source = "hashicorp/azurerm", version = "~> 4.0" }
    helm     = { source = "hashicorp/helm", version = "~> 3.0" }
  }
}

variable "name" {
  type = string
}

variable "resource_group" {
  type = string
}

provider "azurerm" {
  features {}
}

data "azurerm_kubernetes_cluster" "main" {
  name                = var.name
  resource_group_name = var.resource_group
}

provider "kubemint" {
  kubeconfig = data.azurerm_kubernetes_cluster.main.kube_config_raw
  login      = "spn" # in GitHub Actions: "workloadidentity"; at a desk: "azurecli"

  # The kubeconfig is in the state already. This lets any machine plan while it is unknown.
  remember_secrets = true
}

module "cluster" { source = "../../modules/cluster-state" }

ephemeral "kubemint_endpoint" "main" { cluster = module.cluster.ref }

provider "helm" { kubernetes = ephemeral.kubemint_endpoint.main.helm }

resource "helm_release" "greeting" {
  name  = "greeting"
  chart = "../chart"
}
