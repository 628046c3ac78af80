//go:build unix

package e2e

import (
	"cmp"
	"flag"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd/api"
)

var (
	chartDir  = flag.String("chart", "", "charts for BenchmarkChart in place of the generated one, with commas between them")
	chartWays = flag.String("ways", "helm,provider,run --proxy,direct", "the ways in which BenchmarkChart runs it")
)

// chartKinds are those of one component, of which a chart has many. NAME is the component's.
var chartKinds = []string{
	`apiVersion: v1, kind: ServiceAccount`,
	`apiVersion: v1, kind: ConfigMap, data: {dashboard: "{{ range until 300 }}{{ sha1sum (print . "NAME") | trunc 6 }} panel {{ end }}"}`,
	`apiVersion: v1, kind: Secret, stringData: {key: NAME}`,
	`apiVersion: v1, kind: Service, spec: {clusterIP: None, selector: {app: NAME}, ports: [{port: 80}]}`,
	`apiVersion: rbac.authorization.k8s.io/v1, kind: Role, rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]`,
	`apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: NAME}`,
	`apiVersion: apps/v1, kind: Deployment, spec: {selector: {matchLabels: {app: NAME}},
	  template: {metadata: {labels: {app: NAME}}, spec: {containers: [{name: app, image: app}]}}}`,
	`apiVersion: policy/v1, kind: PodDisruptionBudget, spec: {maxUnavailable: 1, selector: {matchLabels: {app: NAME}}}`,
	`apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, spec: {podSelector: {matchLabels: {app: NAME}}}`,
	`apiVersion: group0.bench.test/v1, kind: Kind0, spec: {section0: {field0: NAME}}`,
}

func (m machine) writeLargeChart(objects int) {
	m.write("large/Chart.yaml", "{apiVersion: v2, name: large, version: 1.0.0}")
	for component := range objects / len(chartKinds) {
		var template string
		for _, kind := range chartKinds {
			template += "---\n{metadata: {name: NAME, labels: {{ toJson .Values.commonLabels }} }, " + strings.ReplaceAll(kind, "\t", "") + "}\n"
		}
		name := fmt.Sprint("component-", component)
		m.write("large/templates/"+name+".yaml", strings.ReplaceAll(template, "NAME", name))
	}
}

const largeRelease = `
variable "namespace" {}
variable "chart" {}
resource "helm_release" "large" {
  for_each  = toset(split(",", var.chart))
  name      = basename(each.key)
  namespace = var.namespace
  chart     = each.key
  wait      = false
  values    = [file("values.json")]
  disable_webhooks = true
}`

var chartSteps = []struct {
	name, terraform, helm string
	target                float64
}{{"install", "apply", "install", 0.25}, {"upgrade", "apply", "upgrade", 0.2}, {"uninstall", "destroy", "uninstall", 0.35}}

// chartWay returns a function that takes one step of a release's life in one way.
func chartWay(b *testing.B, c cluster, host, way, chart string, objects int) func(step int) {
	p := providerProject(b, "terraform", "test").on(c, c.token("admin")).with("TF_VAR_host="+host, "TF_VAR_chart="+chart)
	p.timeout = time.Hour
	p.writeLargeChart(objects)
	p.write("main.tf", map[string]string{"direct": direct, "provider": wiring + knownHost}[way]+largeRelease)
	kubeconfig := strings.Replace(c.kubeconfig(&api.AuthInfo{Token: c.token("admin")}), c.Host(), host, 1)
	p = p.with("KUBECONFIG=" + p.write("kubeconfig", kubeconfig)).init()
	return func(i int) {
		p.write("values.json", fmt.Sprintf(`{"commonLabels": {"step": "s%d"}, "global": {"additionalLabels": {"step": "s%[1]d"}}}`, min(i, 1)))
		switch step := chartSteps[i]; {
		case way == "run --proxy":
			p.run(kubemintPath(), "run", "--proxy", "--", "terraform", step.terraform, "-auto-approve").ok()
		case way != "helm":
			p.tf(step.terraform, "-auto-approve").ok()
		default:
			for dir := range strings.SplitSeq(chart, ",") {
				args := []string{step.helm, filepath.Base(dir), "--namespace", c.namespace, "--no-hooks"}
				if step.helm != "uninstall" {
					args = append(args, dir, "--values=values.json")
				}
				p.run("helm", args...).ok()
			}
		}
	}
}

// BenchmarkChart takes one large release through its life in four ways, at 40 ms and 100 Mbit/s, on a cluster with 30 CRDs.
func BenchmarkChart(b *testing.B) {
	c := ownCluster(b)
	check(b, c.Start(b.Context()))
	for i := range 30 {
		c.do(http.MethodPost, crdsPath, "%s", largeCRD(i))
	}
	for _, objects := range []int{110, 1000} {
		b.Run(fmt.Sprint(objects), func(b *testing.B) {
			c.t = b
			link := &slowLink{delay: 40 * time.Millisecond, bytesPerSecond: 100e6 / 8}
			host, costs := c.behind(link.handle), map[string][]applyCost{}
			for range *applyRounds {
				for _, way := range strings.Split(*chartWays, ",") {
					take := chartWay(b, c.withNamespace(), host, way, cmp.Or(*chartDir, "./large"), objects)
					for i, step := range chartSteps {
						costs[way+step.name] = append(costs[way+step.name], link.measure(func() { take(i) }))
					}
				}
				if objects > 110 {
					break // one round takes a quarter of an hour
				}
			}
			reportChart(b, costs, objects == 110 && *chartDir == "")
		})
	}
}

func reportChart(b *testing.B, costs map[string][]applyCost, hasTargets bool) {
	for _, step := range chartSteps {
		direct, helm := medianCost(costs["direct"+step.name]), medianCost(costs["helm"+step.name])
		for _, way := range strings.Split(*chartWays, ",") {
			cost := medianCost(costs[way+step.name])
			fmt.Printf("%-9s %-11s %6.1f s  %.2f of direct  %5.0f requests  %5.1f MB  peak %3.0f MB\n",
				step.name, way, cost.seconds, cost.seconds/direct.seconds, cost.requests, cost.megabytes, cost.peakMB)
			tooSlow := cost.seconds/direct.seconds > step.target || step.name != "uninstall" && cost.seconds > helm.seconds
			if hasTargets && slices.Contains([]string{"provider", "run --proxy"}, way) && tooSlow || cost.peakMB > 150 {
				b.Errorf("the %s through %s misses its target", step.name, way)
			}
		}
	}
}
