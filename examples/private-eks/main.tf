# Create an EKS cluster with no public address, and a bastion, and deploy through
# the bastion in one apply. AWS Systems Manager carries SSH, so the bastion needs no
# open port. This machine needs the aws CLI and its Session Manager plugin.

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
  description = "Private subnets that can reach Systems Manager."
  type        = list(string)
}

variable "instance_profile" {
  description = "A profile with the policy AmazonSSMManagedInstanceCore."
  type        = string
}

variable "key_file" {
  description = "A private SSH key, with its .pub file beside it."
  type        = string
  default     = "~/.ssh/id_ed25519"
}

resource "aws_eks_cluster" "main" {
  name     = "private"
  role_arn = var.cluster_role_arn
  vpc_config {
    subnet_ids              = var.subnet_ids
    endpoint_private_access = true
    endpoint_public_access  = false
  }
}

resource "aws_key_pair" "bastion" {
  public_key = file(pathexpand("${var.key_file}.pub"))
}

resource "aws_instance" "bastion" {
  ami                  = "resolve:ssm:/aws/service/ami-amazon-linux-latest/al2023-ami-kernel-default-x86_64"
  instance_type        = "t3.micro"
  subnet_id            = var.subnet_ids[0]
  iam_instance_profile = var.instance_profile
  key_name             = aws_key_pair.bastion.key_name

  # The API server admits the members of the cluster's own group.
  vpc_security_group_ids = [aws_eks_cluster.main.vpc_config[0].cluster_security_group_id]

  lifecycle {
    ignore_changes = [ami]
  }
}

provider "kubemint" {
  cluster_name = aws_eks_cluster.main.id
  region       = aws_eks_cluster.main.region
  wait         = "10m" # for the bastion to boot and register

  ssh_host             = "ec2-user@${aws_instance.bastion.id}"
  ssh_private_key_file = var.key_file
  ssh_accept_new       = true
  ssh_proxy_command = [
    "aws", "ssm", "start-session", "--region", aws_instance.bastion.region, "--target", "%h",
    "--document-name", "AWS-StartSSHSession", "--parameters", "portNumber=%p",
  ]
}

module "cluster" { source = "../../modules/cluster-state" }

ephemeral "kubemint_endpoint" "main" { cluster = module.cluster.ref }

provider "helm" { kubernetes = ephemeral.kubemint_endpoint.main.helm }

resource "helm_release" "greeting" {
  name  = "greeting"
  chart = "../chart"
}
