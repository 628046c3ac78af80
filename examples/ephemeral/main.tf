# The secret reaches neither the plan nor the state, so it is given to both commands:
#
#   export TF_VAR_kubeconfig="$(cat kubeconfig.yaml)"
#   terraform plan -out=app.tfplan
#   terraform apply app.tfplan

terraform {
  required_providers {
    kubernetes = { source = "hashicorp/kubernetes", version = "~> 3.0" }
    helm       = { source = "hashicorp/helm", version = "~> 3.0" }
  }
}

variable "kubeconfig" {
  description = "Text of a kubeconfig."
  type        = string
  sensitive   = true
  ephemeral   = true
}

variable "namespace" {
  type    = string
  default = "default"
}

module "access" {
  source     = "../../modules/cluster-ephemeral"
  kubeconfig = var.kubeconfig
}

provider "helm" {
  kubernetes = module.access.kubernetes
}

resource "kubernetes_config_map_v1" "greeting" {
  metadata {
    name      = "from-kubernetes"
    namespace = var.namespace
  }
  data = { greeting = "hello" }
}

resource "helm_release" "greeting" {
  name      = "from-helm"
  namespace = var.namespace
  chart     = "../chart"
}
