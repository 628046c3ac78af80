terraform {
  required_providers {
    kubemint = { source = "kubemint/kubemint" }
  }
}

provider "kubemint" {
  config_path = "~/.kube/config"
}

# modules/cluster-state holds these three blocks, and most configurations call that.
resource "kubemint_cluster" "this" {}

locals {
  after_cluster = length([kubemint_cluster.this.id])
}

data "kubemint_plan" "this" {
  after = local.after_cluster
}

ephemeral "kubemint_endpoint" "main" { cluster = data.kubemint_plan.this.ref }
