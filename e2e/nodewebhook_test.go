//go:build node

package e2e

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/kubemint/kubemint/e2e/lab"
)

var rounds = flag.Int("rounds", 1, "how often to install and upgrade a chart that has a webhook")

// releaseAndIssuer does not wait for the release. A new revision rolls the webhook, and changes the issuer.
const releaseAndIssuer = `
variable "namespace" {}
variable "revision" {}
resource "helm_release" "operator" {
  name      = "operator"
  namespace = var.namespace
  chart     = %q
  wait      = false
  values    = [file("values.yaml"), yamlencode({ webhook = { podAnnotations = { revision = var.revision } } })]
}
resource "kubernetes_manifest" "issuer" {
  manifest = {
    apiVersion = "%s/v1"
    kind       = "Issuer"
    metadata   = { name = "self-signed", namespace = var.namespace }
    spec       = { selfSigned = { crlDistributionPoints = ["http://${var.revision}.lab.test"] } }
  }
  depends_on = [helm_release.operator]
}
`

// An operator is a chart that brings the kind Issuer, and a webhook for it.
type operator struct {
	chart, values, group string
	crds                 string
	works                func(site) // checks that the operator has seen the issuer
}

// installAndUpgrade gives each step one apply. Terraform and OpenTofu take turns.
func (o operator) installAndUpgrade(t *testing.T) {
	refusals := 0
	for round := range *rounds {
		engine := []string{"terraform", "tofu"}[round%2]
		t.Run(fmt.Sprint(round+1, "-", engine), func(t *testing.T) {
			s := nodeSite(t)
			p := s.project(engine, fmt.Sprintf(releaseAndIssuer, o.chart, o.group))
			p.write("values.yaml", o.values)
			p.set(fmt.Sprintf("crds = [file(%q)]", p.write("crds.yaml", o.crds)))
			defer func() { p.destroy() }()
			for _, revision := range []string{"first", "second"} {
				p = p.with("TF_VAR_revision=" + revision)
				before := s.webhookFailures()
				p.apply().ok()
				refused := s.webhookFailures() - before
				t.Logf("%s apply: the API server refused the issuer %d times", revision, refused)
				refusals += refused
				contains(t, s.do(http.MethodGet, "/apis/"+o.group+"/v1/NS/issuers/self-signed", ""), "http://"+revision+".lab.test")
				s.kubectl("rollout", "status", "deployment")
				o.works(s)
			}
			p.planIsEmpty()
		})
	}
	// Not for each apply: on a busy machine the engine may be slower than the webhook.
	if refusals == 0 {
		t.Error("the webhook was never late, so this proves nothing")
	}
}

func (s site) webhookFailures() (n int) {
	for _, r := range must(s.Audit())(s.t) {
		if strings.Contains(r.RequestURI, "/"+s.namespace+"/issuers") && r.ResponseStatus.Code == http.StatusInternalServerError {
			n++
		}
	}
	return n
}

func TestNodeOneApplyOutlastsALateWebhook(t *testing.T) {
	t.Parallel()
	chart := filepath.Join(repo, "e2e", "testdata", "webhook")
	operator{
		chart: chart, values: "{}", group: "lab.test", crds: contents(filepath.Join(chart, "templates", "crd.yaml")),
		works: func(s site) {
			contains(s.t, s.kubectl("logs", "--selector=app=webhook", "--ignore-errors"), "admitted self-signed")
		},
	}.installAndUpgrade(t)
}

var importCertManager sync.Once

// certManager returns the chart from cert-manager's Go module, and its manifests. `make test-cert-manager` builds its program.
func certManager(t *testing.T) (chart, manifests string) {
	s, built := nodeSite(t), filepath.Join(repo, ".lab", "cert-manager")
	importCertManager.Do(func() {
		for _, part := range []string{"controller", "webhook", "cainjector", "startupapicheck"} {
			check(t, realNode.Import(context.Background(), lab.Image{
				Name:     "quay.io/jetstack/cert-manager-" + part + ":v0.0.0", // the version in the module's chart
				Programs: []string{filepath.Join(built, "certmanager")}, Entrypoint: []string{"/certmanager", part},
			}))
		}
	})
	module := developer(t).run("go", "list", "-C", filepath.Join(repo, "e2e", "certmanager"), "-m", "-f={{.Dir}}",
		"github.com/cert-manager/cert-manager").ok()
	chart = filepath.Join(module, "deploy", "charts", "cert-manager")
	return chart, s.m.run("helm", "template", chart, "--set=crds.enabled=true").ok()
}

func TestCertManagerOneApplyOutlastsItsWebhook(t *testing.T) {
	chart, manifests := certManager(t)
	operator{
		chart: chart, crds: manifests, group: "cert-manager.io",
		// The hook would wait for the webhook, and a rolling update would keep the old pod until the new one is ready.
		values: `{crds: {enabled: true, keep: false}, startupapicheck: {enabled: false}, webhook: {strategy: {type: Recreate}}}`,
		works:  func(s site) { s.kubectl("wait", "--for=condition=Ready", "--timeout=2m", "issuer/self-signed") },
	}.installAndUpgrade(t)
}

// The manifests guide, with the chart's defaults: the release waits, and its hook checks the webhook.
func TestCertManagerAsInTheGuide(t *testing.T) {
	chart, _ := certManager(t)
	s := nodeSite(t)
	p := s.project("terraform", fmt.Sprintf(`
locals { values = ["crds: {enabled: true, keep: false}"] }
provider "helm" { alias = "offline" }
data "helm_template" "operator" {
  provider     = helm.offline
  name         = "operator"
  chart        = %q
  values       = local.values
  include_crds = true
  kube_version = "1.34.0"
}
resource "helm_release" "operator" {
  name      = "operator"
  namespace = %q
  chart     = %[1]q
  values    = local.values
}
resource "kubernetes_manifest" "issuer" {
  manifest = {
    apiVersion = "cert-manager.io/v1"
    kind       = "ClusterIssuer"
    metadata   = { name = "self-signed" }
    spec       = { selfSigned = {} }
  }
  depends_on = [helm_release.operator]
}`, chart, s.namespace))
	p.set("crds = [data.helm_template.operator.manifest]")
	p.apply().ok()
	s.kubectl("wait", "--for=condition=Ready", "--timeout=2m", "clusterissuer/self-signed")
	p.planIsEmpty()
	p.destroy()
}
