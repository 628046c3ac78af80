# In one apply, the administrator makes a namespace and an account that may edit
# it, and that account deploys:
#
#   terraform apply -var admin_kubeconfig=admin.yaml -var namespace=shop

terraform {
  required_providers {
    kubemint   = { source = "kubemint/kubemint" }
    kubernetes = { source = "hashicorp/kubernetes", version = "~> 3.0" }
  }
}

variable "admin_kubeconfig" {
  type = string
}

variable "namespace" {
  type = string
}

provider "kubemint" {
  config_path = var.admin_kubeconfig
}

module "admin" { source = "../../modules/cluster-state" }

ephemeral "kubemint_endpoint" "admin" { cluster = module.admin.ref }

provider "kubernetes" {
  host                   = ephemeral.kubemint_endpoint.admin.host
  token                  = ephemeral.kubemint_endpoint.admin.token
  cluster_ca_certificate = ephemeral.kubemint_endpoint.admin.cluster_ca_certificate
}

# `after` makes everything that this identity deploys wait for its role.
provider "kubemint" {
  alias           = "deployer"
  config_path     = var.admin_kubeconfig
  service_account = "${var.namespace}/deployer"
  after           = kubernetes_role_binding_v1.deployer.metadata[0].uid
}

module "deployer" {
  source    = "../../modules/cluster-state"
  providers = { kubemint = kubemint.deployer }
}

ephemeral "kubemint_endpoint" "deployer" {
  provider = kubemint.deployer
  cluster  = module.deployer.ref
}

provider "kubernetes" {
  alias                  = "deployer"
  host                   = ephemeral.kubemint_endpoint.deployer.host
  token                  = ephemeral.kubemint_endpoint.deployer.token
  cluster_ca_certificate = ephemeral.kubemint_endpoint.deployer.cluster_ca_certificate
}

resource "kubernetes_namespace_v1" "app" {
  metadata {
    name = var.namespace
  }
}

resource "kubernetes_service_account_v1" "deployer" {
  metadata {
    name      = "deployer"
    namespace = kubernetes_namespace_v1.app.id
  }
}

resource "kubernetes_role_v1" "deployer" {
  metadata {
    name      = "deployer"
    namespace = kubernetes_namespace_v1.app.id
  }
  rule {
    api_groups = [""]
    resources  = ["configmaps"]
    verbs      = ["get", "create", "patch", "delete"]
  }
}

resource "kubernetes_role_binding_v1" "deployer" {
  metadata {
    name      = "deployer"
    namespace = kubernetes_namespace_v1.app.id
  }
  role_ref {
    api_group = "rbac.authorization.k8s.io"
    kind      = "Role"
    name      = kubernetes_role_v1.deployer.metadata[0].name
  }
  subject {
    kind      = "ServiceAccount"
    name      = kubernetes_service_account_v1.deployer.metadata[0].name
    namespace = kubernetes_namespace_v1.app.id
  }
}

resource "kubernetes_config_map_v1" "app" {
  provider = kubernetes.deployer
  metadata {
    name      = "app"
    namespace = var.namespace
  }
  data = { greeting = "hello" }
}
