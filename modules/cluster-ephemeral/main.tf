# Cluster access that leaves nothing in the state or the plan, and is made anew
# at plan, apply and destroy. Order it with `after`, never with depends_on.

terraform {
  required_version = ">= 1.10" # OpenTofu: 1.11
  required_providers {
    local = { source = "hashicorp/local", version = ">= 2.7" }
  }
}

ephemeral "local_command" "access" {
  command   = var.command
  arguments = ["external"]
  stdin     = jsonencode(local.query)
}

locals {
  result = jsondecode(ephemeral.local_command.access.stdout)
}
