# In one apply, the administrator makes a namespace and an account that may edit
# it, and that account deploys:
#
#   terraform apply -var admin_kubeconfig=admin.yaml -var namespace=shop

terraform {
  required_providers {
    kubernetes = { source = "hashicorp/kubernetes", version = "~> 3.0" }
  }
}

variable "admin_kubeconfig" {
  type = string
}

variable "namespace" {
  type = string
}

module "admin" {
  source      = "../../modules/cluster"
  config_path = var.admin_kubeconfig
}

# `after` makes this module's provider wait for the role. Never use depends_on here: a
# change to the binding would then make the provider's settings unknown.
module "deployer" {
  source          = "../../modules/cluster"
  config_path     = var.admin_kubeconfig
  service_account = "${var.namespace}/deployer"
  after           = kubernetes_role_binding_v1.deployer.metadata[0].uid
}

provider "kubernetes" {
  host                   = module.admin.host
  cluster_ca_certificate = module.admin.cluster_ca_certificate
  exec {
    api_version = module.admin.exec.api_version
    command     = module.admin.exec.command
    args        = module.admin.exec.args
    env         = module.admin.exec.env
  }
}

provider "kubernetes" {
  alias                  = "deployer"
  host                   = module.deployer.host
  cluster_ca_certificate = module.deployer.cluster_ca_certificate
  exec {
    api_version = module.deployer.exec.api_version
    command     = module.deployer.exec.command
    args        = module.deployer.exec.args
    env         = module.deployer.exec.env
  }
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
