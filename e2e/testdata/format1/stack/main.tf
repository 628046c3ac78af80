module "named" {
  source         = "../../modules/cluster"
  name           = "app"
  host           = "cluster.invalid"
  plugin_command = "sh"
  plugin_args    = ["-u", "me:example", "-d", "a=b&client_secret=example"]
  plugin_env     = { API_KEY = "example", REGION = "eu" }
  wait           = "0"
  after          = terraform_data.first.id
}

module "unnamed" {
  source          = "../../modules/cluster"
  host            = "cluster.invalid"
  token           = "example"
  service_account = "ci/deployer"
  wait            = "0"
}

module "tunnel" {
  source = "../../modules/tunnel"
  host   = "cluster.invalid"
  token  = "example"
  target = "svc/postgres"
  port   = 5432
}

resource "terraform_data" "first" {}

resource "terraform_data" "uses" {
  input = [module.named.kubeconfig_relpath, module.unnamed.kubeconfig_relpath, module.named.host, module.named.namespace]
}

# The port is shared by the tests that run at once, and a tunnel that finds it taken moves up to 16 on.
resource "terraform_data" "port" {
  input = floor(module.tunnel.local_port / 100)
}
