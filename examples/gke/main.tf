# Create a GKE cluster and deploy to it in one apply, with no gcloud. kubemint
# uses application default credentials, as the google provider does.

terraform {
  required_providers {
    kubemint = { source = "kubemint/kubemint" }
    google   = { source = "hashicorp/google", version = "~> 7.0" }
    helm     = { source = "hashicorp/helm", version = "~> 3.0" }
  }
}

variable "location" {
  type = string
}

resource "google_container_cluster" "main" {
  name             = "main"
  location         = var.location
  enable_autopilot = true
}

provider "kubemint" {
  credential_source      = "gke"
  host                   = google_container_cluster.main.endpoint
  cluster_ca_certificate = google_container_cluster.main.master_auth[0].cluster_ca_certificate
}

module "cluster" { source = "../../modules/cluster-state" }

ephemeral "kubemint_endpoint" "main" { cluster = module.cluster.ref }

provider "helm" { kubernetes = ephemeral.kubemint_endpoint.main.helm }

resource "helm_release" "greeting" {
  name  = "greeting"
  chart = "../chart"
}
