# Records the kubemint provider's cluster, and tells each apply what its plan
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
  # Always known. Naming the resource in the data source itself would defer the
  # read until apply whenever the resource changes.
  after_cluster = length([kubemint_cluster.this.id])
}

data "kubemint_plan" "this" {
  after = local.after_cluster
}

# Never created. With depends_on, the read above would wait for the apply, and the
# plan would drop every release. An unknown count stops it, and shows this name.
resource "terraform_data" "remove_depends_on_from_this_module_and_use_after" {
  count = data.kubemint_plan.this.ref == "" ? 1 : 0
}
