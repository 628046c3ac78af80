output "ref" {
  description = "The `cluster` argument of the provider's ephemeral resources. It is always known at plan."
  value       = data.kubemint_plan.this.ref
  sensitive   = true
}

output "kubeconfig_path" {
  description = "Path, from the root module, of a kubeconfig that holds no secret. It is unknown at the first plan only."
  value       = kubemint_cluster.this.kubeconfig_path

  # At plan, that read writes the file.
  depends_on = [data.kubemint_plan.this]
}

output "id" {
  description = "Names the recorded cluster, for KUBEMINT_CLUSTER_GONE."
  value       = kubemint_cluster.this.id
}
