# Remembers the kubemint provider's cluster, and tells each apply what its plan
# saw. Call it once for each provider block, and never with depends_on: order it
# with the provider's `after`.

terraform {
  required_version = ">= 1.10"
  required_providers {
    kubemint = { source = "kubemint/kubemint" }
  }
}

resource "kubemint_cluster" "this" {}

locals {
  # Always known. Naming the resource in the data source itself would put the
  # read off until the apply whenever the resource changes.
  after_cluster = length([kubemint_cluster.this.id])
}

data "kubemint_plan" "this" {
  after = local.after_cluster
}
