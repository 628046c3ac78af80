//go:build unix

package e2e

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"testing"
	"time"
)

// refuseUntil registers a webhook for the test's namespace, which cannot be called until up says so. It denies an object named "denied".
func (c cluster) refuseUntil(up func() bool) {
	url := c.serveTLS(func(w http.ResponseWriter, r *http.Request) {
		var review struct{ Request struct{ UID, Name string } }
		if json.NewDecoder(r.Body).Decode(&review) != nil || !up() {
			panic(http.ErrAbortHandler)
		}
		fmt.Fprintf(w, `{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": {"uid": %q, "allowed": %t}}`,
			review.Request.UID, review.Request.Name != "denied")
	})
	c.do(http.MethodPost, "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations", `{"metadata": {"name": %q}, "webhooks": [{
		"name": "late.lab.test", "admissionReviewVersions": ["v1"], "sideEffects": "None", "clientConfig": {"url": %q, "caBundle": %q},
		"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": %[1]q}},
		"rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"], "operations": ["CREATE"]}]}]}`,
		c.namespace, url, base64.StdEncoding.EncodeToString([]byte(c.CA.Certificate)))
}

// The chart uses a kind that comes late, and records whether .Capabilities showed it.
const lateChart = `
apiVersion: v1
kind: ConfigMap
metadata: { name: late }
data: { greeting: "{{ .Capabilities.APIVersions.Has (print .Values.group "/v1") }}" }
---
apiVersion: {{ .Values.group }}/v1
kind: Widget
metadata: { name: of-chart }
`

const lateStack = `
variable "group" {}
resource "helm_release" "late" {
  name      = "late"
  namespace = var.namespace
  chart     = "./late"
  values    = [yamlencode({ group = var.group })]
}
resource "kubernetes_manifest" "widget" {
  manifest = {
    apiVersion = "${var.group}/v1"
    kind       = "Widget"
    metadata   = { name = "one", namespace = var.namespace }
    spec       = { text = var.greeting }
  }
}`

// The identity is a tenant, which may not list CRDs. Each thing that it needs comes only after the endpoint has held a request for it.
func TestOneApplyOutlastsLateRightsALateWebhookAndALateKind(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		c := sharedCluster(t)
		group := c.namespace + ".test"
		p := providerProject(t, engine, "test").on(c, c.token("tenant")).with("TF_VAR_group=" + group)
		log := p.path("kubemint.log")
		held := func(pattern string) func() bool {
			return func() bool { return regexp.MustCompile("msg=retrying .*" + pattern).MatchString(contents(log)) }
		}
		c.refuseUntil(held("late.lab.test"))
		p.write("late/Chart.yaml", "{apiVersion: v2, name: late, version: 1.0.0}")
		p.write("late/templates/all.yaml", lateChart)
		p.write("crd.json", widgetCRD(group))
		p.write("main.tf", wiring+pendingHost+workloads+lateStack+aManifest)
		p.set(`crds = [file("crd.json")]`)

		apply := p.init().with("KUBEMINT_LOG="+log).start("", engine, "apply", "-auto-approve")
		eventually(t, "a request waits for its rights", held("rights"))
		c.do(http.MethodPost, "/apis/rbac.authorization.k8s.io/v1/NS/rolebindings", `{"metadata": {"name": "tenant"},
			"subjects": [{"kind": "User", "name": "tenant"}], "roleRef": {"kind": "ClusterRole", "name": "cluster-admin"}}`)
		eventually(t, "the chart waits for its kind", held(`verb=POST .*was not served yet`))
		c.withWidgets()
		contains(t, apply.wait().ok(), "kubemint retried requests", `the webhook "late.lab.test" could not be called`)
		equal(t, "the chart's capability", c.greetings("late"), []string{"false"})
		contains(t, c.do(http.MethodGet, "/apis/"+group+"/v1/NS/widgets", ""), `"name":"of-chart"`, `"name":"one"`)

		// Now the kind's schema comes from the cluster's OpenAPI document.
		p.set(`wait = "1h"`) // longer than the test gives a command
		eventually(t, "the kind is published", func() bool {
			time.Sleep(time.Second)
			return regexp.MustCompile(c.namespace + `\.v1\.Widget"`).MatchString(c.do(http.MethodGet, "/openapi/v2", ""))
		})
		p.planIsEmpty()

		p.write("denied.tf", `
resource "kubernetes_config_map_v1" "denied" {
  metadata {
    name      = "denied"
    namespace = var.namespace
  }
}`)
		p.apply("-var=greeting=again").fails(1, `"late.lab.test" denied the request`)
		contains(t, c.do(http.MethodGet, "/apis/"+group+"/v1/NS/widgets/one", ""), `"text":"again"`)
	})
}
