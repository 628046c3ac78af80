//go:build node

package e2e

import (
	"context"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubemint/kubemint/e2e/lab"
)

// The tests with the tag "node" share one real node. `make test-node` runs them.

// appImage holds podapp, as its entry point, and kubemint.
const appImage = "lab.test/app:1"

var (
	realNode      *lab.RealNode
	startRealNode sync.Once
)

// nodeSite is a site whose pods are real. Its machine has a kubeconfig for the test's namespace.
func nodeSite(t testing.TB) site {
	t.Helper()
	startRealNode.Do(func() {
		m := developer(t)
		m.run("go", "build", "-C", filepath.Join(repo, "e2e"), "-ldflags=-s", "-o", m.dir, "./cmd/podapp").ok()
		pause := lab.Image{Programs: []string{m.path("podapp")}, Entrypoint: []string{"/podapp", "pause"}}
		node := must(lab.StartRealNode(context.Background(), filepath.Join(scratch, "node"), pause))(t)
		app := lab.Image{Name: appImage, Programs: []string{m.path("podapp"), staticBinary(t)}, Entrypoint: []string{"/podapp"}}
		check(t, node.Import(context.Background(), app))
		realNode = node
	})
	if realNode == nil {
		t.Fatal("the node did not start")
	}
	s := site{cluster: cluster{Cluster: realNode.Cluster, t: t}.withNamespace(), m: newMachine(t)}
	s.m = s.m.with("KUBECONFIG=" + s.m.write("kubeconfig", s.kubeconfig(&api.AuthInfo{Token: s.token("admin")})))
	s.kubectl("config", "set-context", "--current", "--namespace="+s.namespace)
	s.m.stopTunnelsAtEnd()
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(s.m.run("kubectl", "get", "pods,events").stdout)
		}
	})
	return s
}

func (s site) kubectl(args ...string) string {
	s.t.Helper()
	return s.m.run("kubectl", args...).ok()
}

// appContainer is a container that runs podapp with these arguments.
func appContainer(name string, args ...string) string {
	return fmt.Sprintf(`{"name": %q, "image": %q, "args": ["%s"],
		"env": [{"name": "POD_IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}}]}`, name, appImage, strings.Join(args, `", "`))
}

// deploy makes a deployment of one pod. podSpec holds the fields of that pod's spec.
func (s site) deploy(name, podSpec string) {
	s.do(http.MethodPost, "/apis/apps/v1/NS/deployments", "%s", deploymentOf(name, podSpec))
}

// deployApp runs podapp behind the service app, and returns its pod.
func (s site) deployApp() corev1.Pod {
	s.do(http.MethodPost, "/api/v1/NS/services", `{"metadata": {"name": "app"},
		"spec": {"selector": {"app": "app"}, "ports": [{"port": 80, "targetPort": 8080}]}}`)
	s.deploy("app", `"containers": [`+appContainer("main", "serve", ":8080")+`]`)
	s.kubectl("rollout", "status", "deploy/app")
	return decode[corev1.PodList](s.t, s.do(http.MethodGet, "/api/v1/NS/pods?labelSelector=app=app", "")).Items[0]
}

// nodeProvider is the provider's block for the real node.
const nodeProvider = `
variable "host" {}
variable "ca" {}
variable "token" { ephemeral = true }
provider "kubemint" {
  host                   = var.host
  cluster_ca_certificate = var.ca
  token                  = var.token
}
`

// project has the provider, and these resources.
func (s site) project(engine, resources string) project {
	p := providerProject(s.t, engine, "new").on(s.cluster, s.token("admin-"+s.namespace))
	p.write("main.tf", wiring+nodeProvider+resources)
	return p.init()
}
