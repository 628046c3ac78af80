//go:build node

package e2e

import (
	"fmt"
	"net/http"
	"testing"
)

func TestNodeExecLogsAndInCluster(t *testing.T) {
	t.Parallel()
	s := nodeSite(t)
	pod := s.deployApp().Name
	for _, webSockets := range []string{"true", "false"} {
		m := s.m.with("KUBECTL_REMOTE_COMMAND_WEBSOCKETS=" + webSockets)
		exec := []string{"run", "--proxy", "--", "kubectl", "exec", "--stdin", pod, "--"}
		equal(t, "what came back", m.input("hello", "kubemint", append(exec, "/podapp", "cat")...).ok(), "hello")
		m.run("kubemint", append(exec, "/kubemint", "whoami")...).fails(2, "--source in-cluster")
	}
	equal(t, "the logs", s.m.run("kubemint", "run", "--proxy", "--", "kubectl", "logs", pod).ok(), pod+" is listening")
	contains(t, s.kubectl("exec", pod, "--", "/kubemint", "whoami", "--source", "in-cluster"), "system:serviceaccount:"+s.namespace+":default")
}

// The namespace has no service account at first, and its deletion takes the controllers' work.
func TestNodeAReleaseThatWaitsAndANamespaceThatGoes(t *testing.T) {
	t.Parallel()
	s := nodeSite(t)
	s.namespace = unique("made")
	p := s.project("tofu", `
variable "namespace" {}
resource "kubernetes_namespace_v1" "main" {
  metadata { name = var.namespace }
}
resource "helm_release" "app" {
  name      = "app"
  namespace = kubernetes_namespace_v1.main.id
  chart     = "./chart"
}`)
	p.write("chart/Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}")
	p.write("chart/templates/app.yaml", fmt.Sprintf(`apiVersion: apps/v1
kind: Deployment
metadata: {name: app}
spec:
  selector: {matchLabels: {app: app}}
  template:
    metadata: {labels: {app: app}}
    spec:
      containers: [{name: main, image: %q, args: [serve, ":8080", 5s], readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1}}]
`, appImage))
	p.apply().ok()
	contains(t, s.do(http.MethodGet, "/apis/apps/v1/NS/deployments/app", ""), `"readyReplicas":1`)
	p.planIsEmpty()

	s.deploy("stray", `"containers": [`+appContainer("main", "pause")+`]`)
	p.destroy()
	s.m.run("kubectl", "get", "namespace", s.namespace).fails(1, "NotFound")
}
