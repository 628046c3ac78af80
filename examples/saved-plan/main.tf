# Plan on one machine and apply on another, however much later:
#
#   terraform plan -out=app.tfplan
#   terraform apply app.tfplan
#
# The providers need no file: the module hands them the whole spec. helmfile
# needs the kubeconfig, so with helmfile = true, let kubemint restore it:
#
#   kubemint run --plan app.tfplan -- terraform apply app.tfplan

terraform {
  required_providers {
    kubernetes = { source = "hashicorp/kubernetes", version = "~> 3.0" }
    helm       = { source = "hashicorp/helm", version = "~> 3.0" }
  }
}

variable "kubeconfig" {
  description = "Text of a kubeconfig. The plan and the state will hold it."
  type        = string
  sensitive   = true
}

variable "namespace" {
  type    = string
  default = "default"
}

variable "helmfile" {
  type    = bool
  default = false
}

module "access" {
  source     = "../../modules/cluster"
  name       = "app"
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

resource "terraform_data" "helmfile" {
  count = var.helmfile ? 1 : 0
  input = module.access.kubeconfig_relpath

  provisioner "local-exec" {
    command     = "helmfile --file ../helmfile-cli/helmfile.yaml.gotmpl sync"
    environment = { KUBECONFIG = abspath(self.input), NAMESPACE = var.namespace }
  }
}
