# Cluster access through a data source. Its query, with any inline secret, is
# kept in the state. Order it with `after`, never with depends_on.

terraform {
  required_version = ">= 1.1"
  required_providers {
    external = { source = "hashicorp/external", version = ">= 2.3.2" }
  }
}

data "external" "access" {
  program = [var.command, "external"]
  query   = local.query
}

locals {
  result = data.external.access.result
}
