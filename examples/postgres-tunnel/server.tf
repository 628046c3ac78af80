# A throwaway PostgreSQL. It has no volume, so its data ends with the pod.

locals {
  labels = { app = "postgres" }
}

resource "kubernetes_secret_v1" "postgres" {
  metadata {
    name      = "postgres"
    namespace = var.namespace
  }
  data = { POSTGRES_PASSWORD = var.password }
}

resource "kubernetes_service_v1" "postgres" {
  metadata {
    name      = "postgres"
    namespace = var.namespace
  }
  spec {
    selector = local.labels
    port {
      port        = 5432
      target_port = "sql"
    }
  }
}

resource "kubernetes_stateful_set_v1" "postgres" {
  wait_for_rollout = false # the tunnel does the waiting

  metadata {
    name      = "postgres"
    namespace = var.namespace
  }
  spec {
    service_name = kubernetes_service_v1.postgres.metadata[0].name
    selector { match_labels = local.labels }
    template {
      metadata { labels = local.labels }
      spec {
        container {
          name  = "postgres"
          image = "postgres:18"
          env_from {
            secret_ref { name = kubernetes_secret_v1.postgres.metadata[0].name }
          }
          port {
            name           = "sql"
            container_port = 5432
          }
          readiness_probe {
            tcp_socket { port = "sql" }
          }
        }
      }
    }
  }
}
