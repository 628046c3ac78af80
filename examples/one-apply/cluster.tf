# This file is a mock of a cloud's cluster resource. `lab` starts a real etcd
# and kube-apiserver on this machine, and returns before they are ready.

variable "clusters" {
  description = "Folder for the cluster's files."
  type        = string
}

variable "token_life" {
  description = "How long the cluster's tokens last."
  type        = string
  default     = "8s"
}

variable "cluster_tag" {
  description = "Changing it updates the cluster in place."
  type        = string
  default     = "demo"
}

resource "terraform_data" "cluster" {
  input = { folder = var.clusters, tag = var.cluster_tag }

  provisioner "local-exec" {
    command     = "lab up \"$DIR\" \"$LIFE\""
    environment = { DIR = "${self.input.folder}/${self.id}", LIFE = var.token_life }
  }

  provisioner "local-exec" {
    when        = destroy
    command     = "lab down \"$DIR\""
    environment = { DIR = "${self.input.folder}/${self.id}" }
  }
}

locals {
  # Like kube_config_raw on AKS: it holds a secret, and is unknown until the cluster exists.
  kubeconfig = sensitive(file("${var.clusters}/${terraform_data.cluster.id}/kubeconfig"))
}
