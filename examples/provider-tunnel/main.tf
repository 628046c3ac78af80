# Install a PostgreSQL that only the cluster can reach, and create a database in
# it, in one apply. A saved plan needs nothing more:
#
#   terraform plan -out=db.tfplan
#   terraform apply db.tfplan

terraform {
  required_providers {
    kubemint   = { source = "kubemint/kubemint" }
    kubernetes = { source = "hashicorp/kubernetes", version = "~> 3.0" }
    postgresql = { source = "cyrilgdn/postgresql", version = "~> 1.26" }
  }
}

variable "config_path" {
  description = "Path of the cluster's kubeconfig."
  type        = string
}

variable "password" {
  description = "Password of the user postgres."
  type        = string
  sensitive   = true
}

variable "namespace" {
  type    = string
  default = "default"
}

provider "kubemint" {
  config_path = var.config_path
}

module "cluster" { source = "../../modules/cluster-state" }

ephemeral "kubemint_endpoint" "main" { cluster = module.cluster.ref }

provider "kubernetes" {
  host                   = ephemeral.kubemint_endpoint.main.host
  token                  = ephemeral.kubemint_endpoint.main.token
  cluster_ca_certificate = ephemeral.kubemint_endpoint.main.cluster_ca_certificate
}

# It listens at once. Connections wait for the pod.
ephemeral "kubemint_tunnel" "postgres" {
  cluster   = module.cluster.ref
  namespace = var.namespace
  target    = "svc/postgres"
  port      = 5432
}

provider "postgresql" {
  host     = ephemeral.kubemint_tunnel.postgres.local_host
  port     = ephemeral.kubemint_tunnel.postgres.local_port
  username = "postgres"
  password = var.password
  sslmode  = "disable" # the tunnel is TLS as far as the node
}

resource "postgresql_database" "app" {
  name = "app"

  # So that destroy drops the database before it removes the server.
  depends_on = [kubernetes_service_v1.postgres, kubernetes_stateful_set_v1.postgres]
}
