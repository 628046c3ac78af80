//go:build unix

package e2e

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubemint/kubemint/e2e/lab"
	"github.com/kubemint/kubemint/internal/testutil"
)

var second *lab.Cluster

var startSecond = sync.OnceValue(func() (err error) {
	second, err = lab.New(filepath.Join(scratch, "second"))
	if err != nil {
		return err
	}
	return second.Start(context.Background())
})

// another returns a second shared cluster, with a namespace of c's name.
func (c cluster) another() cluster {
	check(c.t, startSecond())
	c.Cluster = second
	c.do(http.MethodPost, "/api/v1/namespaces", `{"metadata": {"name": %q}}`, c.namespace)
	return c
}

func (p project) gone() project {
	return p.with("KUBEMINT_CLUSTER_GONE=" + p.state().ids("kubemint_cluster")[0])
}

// knownHost is pendingHost for settings that are always known.
var knownHost = strings.Replace(pendingHost, "terraform_data.cluster.output.host", "var.host", 1)

func TestProviderTouchesOnlyTheRememberedCluster(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		a := sharedCluster(t)
		b := a.another()
		b.do(http.MethodPost, "/api/v1/NS/configmaps", `{"metadata": {"name": "plain"}, "data": {"greeting": "of b"}}`)
		p := providerProject(t, engine, "test").on(a, a.token("admin"))
		p.write("main.tf", wiring+knownHost+workloads)
		p.init().apply().ok()
		state, wrong := contents(p.path("terraform.tfstate")), p.on(b, b.token("admin"))

		for _, command := range []string{"apply", "destroy"} {
			wrong.tf(command, "-auto-approve").fails(1, "now lead to another", "KUBEMINT_CLUSTER_GONE=", "state rm")
		}
		wrong.tf("destroy", "-auto-approve", "-refresh=false").fails(1, "now lead to another")
		equal(t, "the state", contents(p.path("terraform.tfstate")), state)

		// The first way on, for a destroy.
		contains(t, wrong.gone().tf("destroy", "-auto-approve").ok(), "The cluster counts as empty")
		equal(t, "changes to the other cluster", b.changes(), nil)

		// The second, as if the objects had been moved.
		p.write("terraform.tfstate", state)
		wrong.tf("state", "rm", "module.cluster.kubemint_cluster.this").ok()
		wrong.apply().ok()
		equal(t, "greetings in the other cluster", b.greetings("app", "plain"), []string{"hello", "hello"})

		// A cluster that was declared gone, and only had a change.
		p.write("terraform.tfstate", state)
		p.write("main.tf", wiring+pendingHost+workloads)
		before := a.changes()
		p.gone().apply("-var=tag=changed").fails(1, "it is alive", "state push -force terraform.tfstate.backup")
		p.tf("state", "push", "-force", "terraform.tfstate.backup").ok()
		p.planIsEmpty()
		equal(t, "changes to the first cluster", a.changes(), before)
	})
}

// The cluster's resource refuses to go while the release is there, and the gateway answers only while that resource exists.
const optionalCluster = `
variable "on" { type = bool }
variable "host" {}
variable "ca" {}
variable "token" {}
variable "namespace" {}
resource "terraform_data" "cluster" {
  count = var.on ? 1 : 0
  input = { host = var.host, ca = var.ca, token = var.token, namespace = var.namespace }
  provisioner "local-exec" { command = "touch up" }
  provisioner "local-exec" {
    when    = destroy
    command = "test -z \"$(kubectl --kubeconfig admin -n ${self.input.namespace} get configmaps,secrets -o name)\" && rm up"
  }
}
provider "kubemint" {
  host                   = one(terraform_data.cluster[*].output.host)
  cluster_ca_certificate = try(terraform_data.cluster[0].output.ca, "")
  token                  = one(terraform_data.cluster[*].output.token)
}
resource "helm_release" "app" {
  count     = var.on ? 1 : 0
  name      = "app"
  namespace = var.namespace
  chart     = "../chart"
}
resource "kubernetes_manifest" "plain" {
  count    = var.on ? 1 : 0
  manifest = { apiVersion = "v1", kind = "ConfigMap", metadata = { name = "plain", namespace = var.namespace } }
}`

func TestAnOptionalClusterGoesOffAndOnInOneApplyEach(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		first := sharedCluster(t)
		p := providerProject(t, engine, "test")
		p.write("main.tf", wiring+optionalCluster)
		at := func(c cluster) project {
			p.write("admin", c.kubeconfig(&api.AuthInfo{Token: c.token("admin")}))
			return p.on(c, c.token("admin")).with("TF_VAR_host=" + gateway(c, func(*http.Request) bool { return !exists(p.path("up")) }))
		}
		p = at(first).init()
		p.apply("-var=on=false").ok()
		p.apply("-var=on=true").ok()
		equal(t, "ConfigMaps", first.configMaps(), []string{"app", "plain"})
		p.apply("-var=on=false").ok()
		equal(t, "the cluster is up", exists(p.path("up")), false)
		p.with("TF_VAR_on=false").planIsEmpty()

		successor := first.another()
		at(successor).apply("-var=on=true").ok()
		equal(t, "the successor's ConfigMaps", successor.configMaps(), []string{"app", "plain"})
	})
}

const aManifest = `
resource "kubernetes_manifest" "one" {
  manifest = { apiVersion = "v1", kind = "ConfigMap", metadata = { name = "one", namespace = var.namespace } }
}`

func TestSettingsThatLeadNowherePlanAndAreDestroyed(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		c := sharedCluster(t)
		p := providerProject(t, engine, "test").on(c, "mock").with(fmt.Sprint("TF_VAR_host=https://127.0.0.1:", testutil.FreePort()))
		p.write("main.tf", wiring+knownHost+workloads+aManifest)
		p.set(`wait = "1h"`) // longer than the test gives a command
		contains(t, p.init().with("TF_VAR_ca=mock").tf("plan").ok(), "5 to add", "no cluster to read", "cluster_ca_certificate")

		p.set(`wait = "1s"`)
		contains(t, p.apply().fails(1, "cannot reach").stdout, "no cluster to read")
		p.set(`wait = "1h"`)
		p.destroy()
		equal(t, "resources left", len(p.state().Resources), 0)
	})
}

func TestAFirstPlanWithHelmsOptions(t *testing.T) {
	t.Parallel()
	c := sharedCluster(t)
	p := providerProject(t, "terraform", "test").on(c, c.token("admin"))
	p.write("main.tf", wiring+pendingHost+workloads)
	p.write("upgrade_override.tf", `resource "helm_release" "app" { upgrade_install = true }`)
	contains(t, p.init().tf("plan").ok(), "4 to add")

	p.write("manifest_override.tf", `provider "helm" { experiments = { manifest = true } }`)
	p.tf("plan").fails(1, "experiments.manifest", "Add an entry to the release's `set`")
	// With that experiment, the helm provider needs the label that it adds to be in the chart already.
	const template = "../chart/templates/configmap.yaml"
	p.write(template, strings.Replace(contents(p.path(template)), "metadata:", "metadata:\n  labels: {app.kubernetes.io/managed-by: Helm}", 1))
	p.write("remedy_override.tf", `resource "helm_release" "app" { set = [{ name = "cluster", value = terraform_data.cluster.id }] }`)
	p.apply().ok()
	equal(t, "ConfigMaps", c.configMaps(), []string{"app", "plain"})
}

// withWidgets installs a CRD of the test's own, and returns its group.
func (c cluster) withWidgets() (group string) {
	group = c.namespace + ".test"
	c.do(http.MethodPost, crdsPath, "%s", widgetCRD(group))
	return group
}

const crdsPath = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"

func widgetCRD(group string) string {
	return fmt.Sprintf(`{"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": "widgets.%s"},
		"spec": {"group": %[1]q, "scope": "Namespaced", "names": {"kind": "Widget", "plural": "widgets"},
		"versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object",
		"properties": {"spec": {"type": "object", "properties": {"text": {"type": "string"}}}}}}}]}}`, group)
}

func TestNothingButTheAPIServerTakesAnObjectOutOfTheState(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		c := sharedCluster(t)
		p := providerProject(t, engine, "test").on(c, c.token("admin"))
		p = p.with("TF_VAR_host=" + c.behind(func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
			ours := strings.Contains(r.URL.Path, "/namespaces/"+c.namespace+"/")
			switch fault := contents(p.path("fault")); {
			case fault == "404" && ours:
				http.NotFound(w, r)
			case fault == "login" && r.Method == http.MethodDelete:
				fmt.Fprint(w, "<html>Sign in</html>")
			default:
				forward.ServeHTTP(w, r)
			}
		}))
		p.write("main.tf", wiring+pendingHost+workloads)
		p.write("kubectl.tf", `
provider "kubectl" {
  host                   = ephemeral.kubemint_endpoint.main.host
  token                  = ephemeral.kubemint_endpoint.main.token
  cluster_ca_certificate = ephemeral.kubemint_endpoint.main.cluster_ca_certificate
  load_config_file       = false
}
resource "kubectl_manifest" "widget" {
  yaml_body = yamlencode({ apiVersion = "`+c.withWidgets()+`/v1", kind = "Widget", metadata = { name = "one", namespace = var.namespace } })
}`)
		p.write("required_override.tf", "terraform {\nrequired_providers {\nkubectl = { source = \"alekc/kubectl\" }\n}\n}")
		p.init().apply().ok()
		held := func() []string {
			s := p.state()
			return slices.Concat(s.ids("helm_release"), s.ids("kubernetes_config_map_v1"), s.ids("kubectl_manifest"))
		}
		before := held()

		p.set(`wait = "1s"`)
		for _, fault := range []string{"404", "login"} {
			p.write("fault", fault)
			p.tf("destroy", "-auto-approve").fails(1, "a gateway on the way may have made it")
			equal(t, "the state after a gateway's "+fault, held(), before)
		}
		check(t, os.Remove(p.path("fault")))

		p.write("main.tf", strings.Replace(wiring, `{ source = "../../modules/cluster-state" }`,
			"{\nsource = \"../../modules/cluster-state\"\ndepends_on = [terraform_data.cluster]\n}", 1)+pendingHost+workloads)
		p.apply("-var=tag=changed").fails(1, "depends_on")
		equal(t, "the state after depends_on", held(), before)
		p.write("main.tf", wiring+pendingHost+workloads)

		// On the stand-in, which knows no custom kinds.
		p.tf("state", "rm", "module.cluster.kubemint_cluster.this").ok()
		p.tf("plan", "-var=tag=changed", "-target=kubectl_manifest.widget").fails(1, "the state records no cluster")
	})
}
