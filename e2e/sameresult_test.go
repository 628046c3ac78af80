//go:build unix

package e2e

import (
	"encoding/json"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"
)

// oddSchemas are the shapes that a cut could get wrong, by kind.
var oddSchemas = map[string]string{
	"Schemaless": `{"type": "object", "x-kubernetes-preserve-unknown-fields": true}`,
	"Odd": `{"type": "object", "description": "prose", "properties": {"spec": {"type": "object", "properties": {
		"description": {"type": "string", "description": "prose"},
		"properties": {"type": "object", "properties": {"description": {"type": "integer"}}},
		"port": {"x-kubernetes-int-or-string": true, "anyOf": [{"type": "integer"}, {"type": "string"}]},
		"free": {"type": "object", "x-kubernetes-preserve-unknown-fields": true},
		"byName": {"type": "object", "additionalProperties": {"type": "array", "items": {"type": "string", "description": "prose"}}}}}}}`,
}

const sameResultStack = `
variable "namespace" {}
variable "greeting" {}
locals {
  specs = {
    "odd.test/v1 Schemaless" = { anything = [var.greeting, 1] }
    "odd.test/v1 Odd" = {
      description = var.greeting, properties = { description = 1 }, port = 80, free = { a = [1] }, byName = { a = [var.greeting] }
    }
    "cert-manager.io/v1 Issuer"      = { ca = { secretName = var.greeting } }
    "cert-manager.io/v1 Certificate" = { secretName = var.greeting, dnsNames = ["a.test"], issuerRef = { name = "one" } }
  }
}
resource "kubernetes_manifest" "custom" {
  for_each = local.specs
  manifest = {
    apiVersion = split(" ", each.key)[0]
    kind       = split(" ", each.key)[1]
    metadata   = { name = "one", namespace = var.namespace }
    spec       = each.value
  }
}
resource "kubernetes_manifest" "built_in" {
  manifest = {
    apiVersion = "networking.k8s.io/v1"
    kind       = "NetworkPolicy"
    metadata   = { name = "one", namespace = var.namespace }
    spec       = { podSelector = { matchLabels = { a = var.greeting } }, ingress = [{ ports = [{ port = 80 }] }] }
  }
}
resource "helm_release" "app" {
  name      = "app"
  namespace = var.namespace
  chart     = "./capable"
  values    = [yamlencode({ greeting = var.greeting })]
}
data "kubernetes_resources" "crds" {
  api_version = "apiextensions.k8s.io/v1"
  kind        = "CustomResourceDefinition"
}
output "crds" { value = sha256(jsonencode(data.kubernetes_resources.crds.objects)) }
`

const capableChart = `
apiVersion: v1
kind: ConfigMap
metadata: { name: app }
data:
  greeting: {{ .Values.greeting }}
  capabilities: {{ .Capabilities.KubeVersion }} {{ .Capabilities.APIVersions | sortAlpha | join " " }}
`

// The cluster is the test's own, since other tests change the shared one's CRDs.
func TestPlansStatesAndObjectsAreTheSameAsWiredDirectly(t *testing.T) {
	t.Parallel()
	c := ownCluster(t)
	check(t, c.Start(t.Context()))
	module := must(exec.Command("go", "list", "-C", "certmanager", "-m", "-f", "{{.Dir}}", "github.com/cert-manager/cert-manager").Output())(t)
	for _, plural := range []string{"issuers", "certificates"} {
		file := filepath.Join(strings.TrimSpace(string(module)), "deploy", "crds", "cert-manager.io_"+plural+".yaml")
		c.do(http.MethodPost, crdsPath, "%s", must(yaml.YAMLToJSON(must(os.ReadFile(file))(t)))(t))
	}
	for kind, schema := range oddSchemas {
		c.do(http.MethodPost, crdsPath, `{"metadata": {"name": "%ses.odd.test"}, "spec": {"group": "odd.test", "scope": "Namespaced",
			"names": {"kind": %q, "plural": "%[1]ses"},
			"versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": %[3]s}}]}}`,
			strings.ToLower(kind), kind, schema)
	}
	eventually(t, "the kinds are published", func() bool {
		time.Sleep(200 * time.Millisecond)
		kinds := regexp.MustCompile(`\.v1\.(Issuer|Certificate|Odd|Schemaless)":`)
		return len(kinds.FindAllString(c.do(http.MethodGet, "/openapi/v2", ""), -1)) == 4
	})
	equal(t, "through kubemint", resultsWith(c, wiring+knownHost), resultsWith(c, direct))
}

// resultsWith returns what each step plans, stores and makes, less what differs between any two runs.
func resultsWith(c cluster, access string) (results []string) {
	c = c.withNamespace()
	p := providerProject(c.t, "terraform", "test").on(c, c.token("admin"))
	p.write("main.tf", access+sameResultStack)
	p.write("capable/Chart.yaml", "{apiVersion: v2, name: capable, version: 1.0.0}")
	p.write("capable/templates/all.yaml", capableChart)
	p.init()
	varying := regexp.MustCompile(c.namespace +
		`\b|"(uid|resourceVersion|creationTimestamp|time|first_deployed|last_deployed)": ?("[^"]*"|\d+)`)
	record := func(text string) { results = append(results, varying.ReplaceAllString(text, "")) }
	type listed struct {
		Type              string
		Change, Instances json.RawMessage
	}
	for _, greeting := range []string{"hello", "again"} {
		p.tf("plan", "-var=greeting="+greeting, "-out=plan").ok()
		plan := decode[struct {
			Changes []listed `json:"resource_changes"`
		}](c.t, p.tf("show", "-json", "plan").ok())
		p.tf("apply", "plan").ok()
		state := decode[struct {
			Outputs   json.RawMessage
			Resources []listed
		}](c.t, contents(p.path("terraform.tfstate")))
		record(string(state.Outputs))
		for _, r := range append(plan.Changes, state.Resources...) {
			if r.Type == "kubernetes_manifest" || r.Type == "helm_release" {
				record(regexp.MustCompile(`(?s),\s*"dependencies": \[.*?\]`).ReplaceAllString(string(r.Change)+string(r.Instances), ""))
			}
		}
		for _, path := range []string{"/api/v1/NS/configmaps", "/apis/networking.k8s.io/v1/NS/networkpolicies", "/apis/odd.test/v1/NS/oddes",
			"/apis/odd.test/v1/NS/schemalesses", "/apis/cert-manager.io/v1/NS/issuers", "/apis/cert-manager.io/v1/NS/certificates"} {
			record(c.do(http.MethodGet, path, ""))
		}
	}
	p.write("capable/templates/all.yaml", strings.Replace(capableChart, "{{ .Values.greeting }}", "[a list]", 1))
	p.apply("-var=greeting=invalid", "-target=helm_release.app").fails(1, "cannot unmarshal array")
	return results
}
