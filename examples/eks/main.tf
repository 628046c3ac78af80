# Create an EKS cluster and deploy to it in one apply, with no aws CLI.
# kubemint signs with the same AWS_* variables or profile as the aws provider.

terraform {
  required_providers {
    kubemint = { source = "kubemint/kubemint" }
    aws      = { source = "hashicorp/aws", version = "~> 6.0" }
    helm     = { source = "hashicorp/helm", version = "~> 3.0" }
  }
}

variable "cluster_role_arn" {
  type = string
}

variable "subnet_ids" {
  type = list(string)
}

resource "aws_eks_cluster" "main" {
  name     = "main"
  role_arn = var.cluster_role_arn
  vpc_config {
    subnet_ids = var.subnet_ids
  }
}

# For a cluster that exists, cluster_name and region are enough.
provider "kubemint" {
  cluster_name           = aws_eks_cluster.main.name
  region                 = aws_eks_cluster.main.region
  host                   = aws_eks_cluster.main.endpoint
  cluster_ca_certificate = aws_eks_cluster.main.certificate_authority[0].data
}

module "cluster" { source = "../../modules/cluster-state" }

ephemeral "kubemint_endpoint" "main" { cluster = module.cluster.ref }

provider "helm" { kubernetes = ephemeral.kubemint_endpoint.main.helm }

resource "helm_release" "greeting" {
  name  = "greeting"
  chart = "../chart"
}
