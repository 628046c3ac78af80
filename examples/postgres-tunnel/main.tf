# Install a PostgreSQL that only the cluster can reach, and create a database in
# it, in one apply:
#
#   terraform apply
#
# A saved plan needs its tunnel back, on the port that was planned:
#
#   terraform plan -out=db.tfplan
#   kubemint run --plan db.tfplan -- terraform apply db.tfplan
#
# With modules/tunnel-ephemeral as the source, a plain apply of the plan will do.

terraform {
  required_providers {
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

module "access" {
  source      = "../../modules/cluster"
  config_path = var.config_path
}

# It listens at once, so its port is known at plan. Connections wait for the pod.
module "tunnel" {
  source      = "../../modules/tunnel"
  config_path = var.config_path
  namespace   = var.namespace
  target      = "svc/postgres"
  port        = 5432
}

provider "postgresql" {
  host     = module.tunnel.local_host
  port     = module.tunnel.local_port
  username = "postgres"
  password = var.password
  sslmode  = "disable" # the tunnel is TLS as far as the node
}

resource "postgresql_database" "app" {
  name = "app"

  # So that destroy drops the database before it removes the server.
  depends_on = [kubernetes_service_v1.postgres, kubernetes_stateful_set_v1.postgres]
}
