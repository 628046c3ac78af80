# A tunnel through a data source. Apply a saved plan with `kubemint run --plan`.
# Its query, with any inline secret, is kept in the state.

terraform {
  required_version = ">= 1.1"
  required_providers {
    external = { source = "hashicorp/external", version = ">= 2.3.2" }
  }
}

data "external" "tunnel" {
  program = [var.command, "external", "tunnel"]
  query   = local.query
}

locals {
  result = data.external.tunnel.result
}
