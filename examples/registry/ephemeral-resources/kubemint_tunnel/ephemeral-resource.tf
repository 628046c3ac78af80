terraform {
  required_providers {
    kubemint   = { source = "kubemint/kubemint" }
    postgresql = { source = "cyrilgdn/postgresql" }
  }
}

provider "kubemint" {
  config_path = "~/.kube/config"
}

module "cluster" { source = "./modules/cluster-state" }

ephemeral "kubemint_tunnel" "database" {
  cluster   = module.cluster.ref
  namespace = "db"
  target    = "svc/postgres"
  port      = "5432"
}

provider "postgresql" {
  host = ephemeral.kubemint_tunnel.database.local_host
  port = ephemeral.kubemint_tunnel.database.local_port
}
