# A block cannot take an object, so this provider gets its settings one by one.
provider "kubernetes" {
  host                   = module.access.kubernetes.host
  cluster_ca_certificate = module.access.kubernetes.cluster_ca_certificate
  tls_server_name        = module.access.kubernetes.tls_server_name
  proxy_url              = module.access.kubernetes.proxy_url
  insecure               = module.access.kubernetes.insecure
  exec {
    api_version = module.access.exec.api_version
    command     = module.access.exec.command
    args        = module.access.exec.args
    env         = module.access.exec.env
  }

  # These keep stray KUBE_* variables from replacing the identity.
  token                    = module.access.kubernetes.token
  username                 = module.access.kubernetes.username
  password                 = module.access.kubernetes.password
  client_certificate       = module.access.kubernetes.client_certificate
  client_key               = module.access.kubernetes.client_key
  config_path              = module.access.kubernetes.config_path
  config_context           = module.access.kubernetes.config_context
  config_context_auth_info = module.access.kubernetes.config_context_auth_info
  config_context_cluster   = module.access.kubernetes.config_context_cluster
}
