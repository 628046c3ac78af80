# Create an EKS cluster and deploy to it in one apply, with no aws CLI.
# kubemint signs with the same AWS_* variables or profile as the provider.

terraform {
  required_providers {
    aws  = { source = "hashicorp/aws", version = "~> 6.0" }
    helm = { source = "hashicorp/helm", version = "~> 3.0" }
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
module "access" {
  source                 = "../../modules/cluster"
  cluster_name           = aws_eks_cluster.main.name
  region                 = aws_eks_cluster.main.region
  host                   = aws_eks_cluster.main.endpoint
  cluster_ca_certificate = aws_eks_cluster.main.certificate_authority[0].data
}

provider "helm" {
  kubernetes = module.access.kubernetes
}

resource "helm_release" "greeting" {
  name  = "greeting"
  chart = "../chart"
}
