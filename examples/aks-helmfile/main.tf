# An AKS cluster and a helmfile_release_set on it, in one apply. It needs Azure
# credentials, and helmfile, helm and helm-diff on PATH. It has not been run
# against Azure.

terraform {
  required_providers {
    kubemint = { source = "kubemint/kubemint" }
    azurerm  = { source = "hashicorp/azurerm", version = "~> 4.0" }
    helmfile = { source = "mumoshu/helmfile", version = "~> 0.14" }
  }
}

provider "azurerm" {
  features {}
}

resource "azurerm_resource_group" "main" {
  name     = "kubemint-example"
  location = "westeurope"
}

resource "azurerm_kubernetes_cluster" "main" {
  name                = "kubemint-example"
  dns_prefix          = "kubemint-example"
  location            = azurerm_resource_group.main.location
  resource_group_name = azurerm_resource_group.main.name

  default_node_pool {
    name       = "default"
    node_count = 1
    vm_size    = "Standard_D2s_v5"
  }

  identity {
    type = "SystemAssigned"
  }
}

provider "kubemint" {
  kubeconfig = azurerm_kubernetes_cluster.main.kube_config_raw

  # The kubeconfig is in the state already. This lets any machine plan while it is unknown.
  remember_secrets = true
}

module "cluster" { source = "../../modules/cluster-state" }

ephemeral "kubemint_endpoint" "main" { cluster = module.cluster.ref }

provider "helmfile" {
  # 4096 is the default. The reference makes every run write the kubeconfig first.
  max_diff_output_len = ephemeral.kubemint_endpoint.main.host == "" ? 0 : 4096
}

resource "helmfile_release_set" "app" {
  # Not environment_variables.KUBECONFIG: with that, the provider skips updates.
  kubeconfig = module.cluster.kubeconfig_path

  # Plain YAML: helmfile 1.5 rejects what yamlencode writes.
  content = <<-YAML
    releases:
      - name: from-helmfile
        namespace: default
        chart: ../chart
  YAML
}
