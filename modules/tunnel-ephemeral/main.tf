# A tunnel that leaves nothing in the state or the plan, and is opened anew at
# plan, apply and destroy.

terraform {
  required_version = ">= 1.10" # OpenTofu: 1.11
  required_providers {
    local = { source = "hashicorp/local", version = ">= 2.7" }
  }
}

ephemeral "local_command" "tunnel" {
  command   = var.command
  arguments = ["external", "tunnel"]
  stdin     = jsonencode(local.query)
}

locals {
  result = jsondecode(ephemeral.local_command.tunnel.stdout)
}
