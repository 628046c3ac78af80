# One apply creates a cluster and deploys to it three ways, with pauses that
# outlast its tokens. `make demo` runs it.

terraform {
  required_providers {
    kubernetes = { source = "hashicorp/kubernetes", version = "~> 3.0" }
    helm       = { source = "hashicorp/helm", version = "~> 3.0" }
    time       = { source = "hashicorp/time" }
  }
}

variable "greeting" {
  type    = string
  default = "hello"
}

variable "pause" {
  description = "Time between the steps."
  type        = string
  default     = "11s"
}

module "access" {
  source     = "../../modules/cluster"
  name       = "demo"
  kubeconfig = local.kubeconfig
}

provider "helm" {
  kubernetes = module.access.kubernetes
}

resource "kubernetes_config_map_v1" "first" {
  metadata { name = "first" }
  data = { greeting = var.greeting }
}

resource "time_sleep" "before_helm" {
  create_duration = var.pause
  depends_on      = [kubernetes_config_map_v1.first]
}

resource "helm_release" "greeting" {
  name       = "from-helm"
  chart      = "../chart"
  values     = [yamlencode({ greeting = var.greeting })]
  depends_on = [time_sleep.before_helm]
}

resource "time_sleep" "before_helmfile" {
  create_duration = var.pause
  depends_on      = [helm_release.greeting]
}

resource "terraform_data" "helmfile" {
  input            = module.access.kubeconfig_relpath
  triggers_replace = var.greeting
  depends_on       = [time_sleep.before_helmfile]

  provisioner "local-exec" {
    command     = "helmfile --file ../helmfile-cli/helmfile.yaml.gotmpl sync"
    environment = { KUBECONFIG = abspath(self.input), GREETING = var.greeting }
  }

  provisioner "local-exec" {
    when        = destroy
    command     = "helmfile --file ../helmfile-cli/helmfile.yaml.gotmpl destroy"
    environment = { KUBECONFIG = abspath(self.input) }
  }
}

resource "time_sleep" "before_last" {
  create_duration = var.pause
  depends_on      = [terraform_data.helmfile]
}

# The provider that made the first ConfigMap is still running, four tokens later.
resource "kubernetes_config_map_v1" "last" {
  metadata { name = "last" }
  data       = { greeting = var.greeting }
  depends_on = [time_sleep.before_last]
}
