# A remote worker gets this folder and nothing else, so the binary travels in it.
# From the root of the repository, build one for the worker's system:
#
#   CGO_ENABLED=0 GOOS=linux GOARCH=amd64 go build -o examples/remote-worker/kubemint ./cmd/kubemint
#
# The worker keeps the token in a variable of its own, CLUSTER_TOKEN, which
# Terraform never sees.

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

variable "namespace" {
  type    = string
  default = "default"
}

module "access" {
  source                 = "../../modules/cluster"
  command                = "${path.module}/kubemint"
  host                   = var.host
  cluster_ca_certificate = var.cluster_ca_certificate
  token_env              = "CLUSTER_TOKEN"
}

provider "helm" {
  kubernetes = module.access.kubernetes
}

resource "helm_release" "greeting" {
  name      = "from-helm"
  namespace = var.namespace
  chart     = "../chart"
}
