terraform {
  required_providers {
    kubemint = { source = "kubemint/kubemint" }
  }
}

provider "kubemint" {
  config_path = "~/.kube/config"
}

# modules/cluster-state holds this resource, and most configurations call that.
resource "kubemint_cluster" "this" {}

output "host" {
  value = kubemint_cluster.this.host
}
