//go:build unix

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const twoWidgets = `
variable "namespace" {}
variable "group" {}
variable "spec" { default = { text = "hello" } }
resource "kubernetes_manifest" "widget" {
  count = 2
  manifest = {
    apiVersion = "${var.group}/v1"
    kind       = "Widget"
    metadata   = { name = "widget-${count.index}", namespace = var.namespace }
    spec       = var.spec
  }
}`

// withKubectl adds the kubectl provider to a stack that has `wiring`.
func withKubectl(stack string) string {
	return strings.Replace(stack, "required_providers {", "required_providers {\nkubectl = { source = \"alekc/kubectl\" }", 1) + `
provider "kubectl" {
  host                   = ephemeral.kubemint_endpoint.main.host
  token                  = ephemeral.kubemint_endpoint.main.token
  cluster_ca_certificate = ephemeral.kubemint_endpoint.main.cluster_ca_certificate
  load_config_file       = false
}
`
}

func TestOnlyKubernetesManifestIsShownTheNamedCRDs(t *testing.T) {
	eachGeneration(t, func(t *testing.T, engine string, g generation) {
		c := ownCluster(t) // so that the list of CRDs is known
		check(t, c.Start(t.Context()))
		installed := c.withWidgets()
		p := providerProject(t, engine, "test").on(c, c.token("admin")).with("TF_VAR_group=absent.test")
		p = p.withStack(g, wiring+pendingHost+twoWidgets)
		p.write("crd.json", widgetCRD("absent.test"))
		p.set(`crds = [file("crd.json")]`)
		p.init().tf("plan", "-parallelism=1").ok()

		p.write("data.tf", `
data "kubernetes_resources" "crds" {
  api_version = "apiextensions.k8s.io/v1"
  kind        = "CustomResourceDefinition"
}
output "crds" { value = join(" ", data.kubernetes_resources.crds.objects[*].metadata.name) }`)
		p.tf("plan").fails(1, "the state records no cluster")
		p.apply("-target=module.cluster").ok()
		contains(t, p.tf("plan", "-parallelism=1").ok(), `crds = "widgets.`+installed+`"`, "2 to add")
	})
}

// The stack is that of the guide on manifests, and then that of the guide on upgrading CRDs.
func TestACRDThatHelmWillNotUpgradeFailsThePlanAndTheGuideUpgradesIt(t *testing.T) {
	t.Parallel()
	c := sharedCluster(t)
	group := c.namespace + ".test"
	p := providerProject(t, "terraform", "test").on(c, c.token("admin")).with("TF_VAR_group=" + group)
	p.write("main.tf", wiring+knownHost+strings.Replace(twoWidgets, "count = 2", "count = 1\ndepends_on = [helm_release.operator]", 1)+`
provider "helm" { alias = "offline" }
data "helm_template" "operator" {
  provider     = helm.offline
  name         = "operator"
  chart        = "./operator"
  include_crds = true
}
resource "helm_release" "operator" {
  name      = "operator"
  namespace = var.namespace
  chart     = "./operator"
}`)
	p.set("crds = [data.helm_template.operator.manifest]")
	p.write("operator/Chart.yaml", "{apiVersion: v2, name: operator, version: 1.0.0}")
	p.write("operator/templates/map.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: operator}}")
	p.init().apply("-target=module.cluster").ok() // the chart has no CRD yet
	p.write("operator/crds/widgets.yaml", widgetCRD(group))
	p.apply().ok()

	p.write("operator/Chart.yaml", "{apiVersion: v2, name: operator, version: 2.0.0}")
	p.write("operator/crds/widgets.yaml", strings.Replace(widgetCRD(group), `"text":`, `"more": {"type": "string"}, "text":`, 1))
	p.write("spec_override.tf", `variable "spec" { default = { text = "hello", more = "new" } }`)
	before := c.changes()
	contains(t, p.apply().fails(1).stdout, "helm does not upgrade these CRDs", "widgets."+group)
	equal(t, "the writes", c.changes(), before)

	guide := string(must(os.ReadFile(filepath.Join(repo, "docs", "guides", "upgrading-crds.md")))(t))
	snippets := strings.Split(guide, "```hcl\n")
	resource, _, _ := strings.Cut(snippets[1], "```")
	p.write("crds.tf", resource)
	p.write("main.tf", strings.Replace(withKubectl(contents(p.path("main.tf"))), `resource "helm_release" "operator" {`,
		"resource \"helm_release\" \"operator\" {\ndepends_on = [kubectl_manifest.crds]", 1))
	p.set("crds = data.helm_template.operator.crds")
	p.init().apply().ok()
	contains(t, c.do(http.MethodGet, "/apis/"+group+"/v1/NS/widgets/widget-0", ""), `"more":"new"`)
}

func TestTheKubectlProviderKeepsAnObjectWhoseAPIIsDown(t *testing.T) {
	t.Parallel()
	c := ownCluster(t)
	check(t, c.Start(t.Context()))
	group := c.withWidgets()
	p := providerProject(t, "terraform", "test").on(c, c.token("admin"))
	p.write("main.tf", withKubectl(wiring)+knownHost+fmt.Sprintf(`
resource "kubectl_manifest" "one" {
  yaml_body = yamlencode({ apiVersion = "%s/v1", kind = "Widget", metadata = { name = "one", namespace = "default" } })
}
resource "kubectl_manifest" "map" {
  yaml_body = yamlencode({ apiVersion = "v1", kind = "ConfigMap", metadata = { name = "one", namespace = "default" } })
}`, group))
	p.init().apply().ok()
	equal(t, "files left in ~/.kube", filesUnder(filepath.Join(p.home, ".kube")), nil)

	// An aggregated API that has never answered takes the group over, so the server knows none of its kinds.
	c.do(http.MethodDelete, crdsPath+"/widgets."+group, "")
	const services = "/apis/apiregistration.k8s.io/v1/apiservices"
	eventually(t, "the CRD's APIService has gone", func() bool { return !strings.Contains(c.do(http.MethodGet, services, ""), group) })
	c.do(http.MethodPost, services, `{"metadata": {"name": "v1.%s"}, "spec": {"group": %[1]q, "version": "v1", "insecureSkipTLSVerify": true,
		"groupPriorityMinimum": 100, "versionPriority": 100, "service": {"namespace": "default", "name": "absent"}}}`, group)
	eventually(t, "the API is down", func() bool { return strings.Contains(c.do(http.MethodGet, services, ""), "ServiceNotFound") })
	p.tf("plan").fails(1, "cannot tell which kinds "+group+"/v1 has")
	p.tf("plan", "-target=kubectl_manifest.map").ok()
}
