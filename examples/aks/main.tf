# Deploy to an AKS cluster that uses Entra, with no kubelogin. The service
# principal is the provider's own: ARM_CLIENT_ID and ARM_CLIENT_SECRET.

terraform {
  required_providers {
    azurerm = { source = "hashicorp/azurerm", version = "~> 4.0" }
    helm    = { source = "hashicorp/helm", version = "~> 3.0" }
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

module "access" {
  source     = "../../modules/cluster"
  kubeconfig = data.azurerm_kubernetes_cluster.main.kube_config_raw
  login      = "spn" # in GitHub Actions: "workloadidentity"; at a desk: "azurecli"
}

provider "helm" {
  kubernetes = module.access.kubernetes
}

resource "helm_release" "greeting" {
  name  = "greeting"
  chart = "../chart"
}
