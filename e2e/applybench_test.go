//go:build unix

package e2e

import (
	"flag"
	"fmt"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

var applyRounds = flag.Int("apply-rounds", 3, "how often BenchmarkApply runs each step each way")

// A slowLink is the way to a far cluster, which all requests share.
type slowLink struct {
	delay           time.Duration
	bytesPerSecond  int64 // or 0 for no limit
	requests, bytes atomic.Int64

	mu     sync.Mutex
	freeAt time.Time
}

type linkWriter struct {
	http.ResponseWriter
	link *slowLink
}

func (w linkWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w linkWriter) Write(data []byte) (int, error) {
	l := w.link
	l.bytes.Add(int64(len(data)))
	if l.bytesPerSecond > 0 {
		l.mu.Lock()
		l.freeAt = slices.MaxFunc([]time.Time{l.freeAt, time.Now()}, time.Time.Compare)
		l.freeAt = l.freeAt.Add(time.Duration(len(data)) * time.Second / time.Duration(l.bytesPerSecond))
		sent := l.freeAt
		l.mu.Unlock()
		time.Sleep(time.Until(sent))
	}
	return w.ResponseWriter.Write(data)
}

func (l *slowLink) handle(w http.ResponseWriter, r *http.Request, forward http.Handler) {
	l.requests.Add(1)
	time.Sleep(l.delay)
	forward.ServeHTTP(linkWriter{w, l}, r)
}

// largeCRD has about 40 KB, most of it descriptions, as operators' CRDs do. Three kinds share a group.
func largeCRD(i int) string {
	words := strings.Fields("the a of to when value field name selects refers must may optional default namespace secret resource is set")
	describe := func(seed int) string {
		var text []string
		for j := range 48 {
			text = append(text, words[(seed*31+j*j*7+j*seed)%len(words)])
		}
		return strings.Join(text, " ")
	}
	var sections []string
	for section := range 12 {
		var fields []string
		for field := range 10 {
			fields = append(fields, fmt.Sprintf(`"field%d": {"type": "string", "description": %q}`, field, describe(i*120+section*10+field)))
		}
		sections = append(sections, fmt.Sprintf(`"section%d": {"type": "object", "properties": {%s}}`, section, strings.Join(fields, ",")))
	}
	return fmt.Sprintf(`{"metadata": {"name": "kind%d.group%d.bench.test"}, "spec": {"group": "group%[2]d.bench.test", "scope": "Namespaced",
		"names": {"kind": "Kind%[1]d", "plural": "kind%[1]d", "singular": "akind%[1]d"},
		"versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object",
		"properties": {"spec": {"type": "object", "properties": {%[3]s}}}}}}]}}`, i, i/3, strings.Join(sections, ","))
}

const benchStack = `
variable "namespace" {}
variable "greeting" {}
resource "helm_release" "app" {
  count     = 10
  name      = "release-${count.index}"
  namespace = var.namespace
  chart     = "../chart"
  values    = [yamlencode({ greeting = var.greeting })]
}
resource "kubernetes_manifest" "custom" {
  count = 20
  manifest = {
    apiVersion = "group0.bench.test/v1"
    kind       = "Kind${count.index % 3}"
    metadata   = { name = "custom-${count.index}", namespace = var.namespace }
    spec       = { section0 = { field0 = var.greeting } }
  }
}
resource "kubernetes_config_map_v1" "plain" {
  count = 20
  metadata {
    name      = "plain-${count.index}"
    namespace = var.namespace
  }
  data = { greeting = var.greeting }
}
`

type applyStep struct {
	name   string
	args   []string
	target float64 // at 300 CRDs
}

// The kubernetes provider's own rate limit takes about half of each step, so these targets only guard against getting slower.
// They leave room for the 0.1 by which a share moves between runs.
var applySteps = []applyStep{
	{"create", []string{"apply", "-auto-approve", "-var=greeting=hello"}, 0.8},
	{"empty plan", []string{"plan", "-detailed-exitcode", "-var=greeting=hello"}, 0.75},
	{"update", []string{"apply", "-auto-approve", "-var=greeting=again"}, 0.7},
}

type applyCost struct{ seconds, requests, megabytes, peakMB float64 }

// BenchmarkApply runs one stack directly and through the provider, in turn, while the cluster gains CRDs.
func BenchmarkApply(b *testing.B) {
	c := ownCluster(b)
	check(b, c.Start(b.Context()))
	installed := 0
	for _, size := range []struct {
		crds int
		near bool
	}{{3, true}, {30, false}, {300, false}, {1000, false}} {
		b.Run(strconv.Itoa(size.crds), func(b *testing.B) {
			c.t = b
			for ; installed < size.crds; installed++ {
				c.do(http.MethodPost, crdsPath, "%s", largeCRD(installed))
			}
			// The server builds the document at the first request after a change, which is to cost neither way.
			eventually(b, "the last CRD is published", func() bool {
				return strings.Contains(c.do(http.MethodGet, "/openapi/v2", ""), fmt.Sprintf(`.v1.Kind%d"`, size.crds-1))
			})
			link := &slowLink{delay: 40 * time.Millisecond, bytesPerSecond: 100e6 / 8}
			if size.near {
				link = &slowLink{}
			}
			costs := measureApplies(b, c, link)
			for _, step := range applySteps {
				ratio := reportApply(size.crds, step.name, costs["direct "+step.name], costs["kubemint "+step.name])
				peak := slices.MaxFunc(costs["kubemint "+step.name], func(a, b applyCost) int { return int(a.peakMB - b.peakMB) }).peakMB
				if size.near && ratio > 1.05 || size.crds == 300 && (ratio > step.target || peak > 200) {
					b.Errorf("%s misses its target", step.name)
				}
			}
			b.ReportMetric(0, "ns/op")
		})
	}
}

// measureApplies gives each round a new machine, so that a create finds nothing kept.
func measureApplies(b *testing.B, c cluster, link *slowLink) map[string][]applyCost {
	host, costs := c.behind(link.handle), map[string][]applyCost{}
	for range *applyRounds {
		projects := map[string]project{}
		for way, access := range map[string]string{"direct": direct, "kubemint": wiring + knownHost} {
			p := providerProject(b, "terraform", "test").on(c.withNamespace(), c.token("admin")).with("TF_VAR_host=" + host)
			p.write("main.tf", access+benchStack)
			projects[way] = p.init()
		}
		for _, step := range applySteps {
			for way, p := range projects { // in a random order
				costs[way+" "+step.name] = append(costs[way+" "+step.name], link.measure(func() { p.tf(step.args...).ok() }))
			}
		}
	}
	return costs
}

func (l *slowLink) measure(run func()) applyCost {
	requests, bytes, start := l.requests.Load(), l.bytes.Load(), time.Now()
	peak := watchProvider()
	run()
	return applyCost{time.Since(start).Seconds(), float64(l.requests.Load() - requests), float64(l.bytes.Load()-bytes) / 1e6, peak()}
}

// watchProvider returns a function that gives the highest peak of resident memory that a kubemint provider has had since.
func watchProvider() (peakMB func() float64) {
	stop, result := make(chan struct{}), make(chan float64)
	go func() {
		var peak float64
		for {
			select {
			case <-stop:
				result <- peak
				return
			case <-time.After(200 * time.Millisecond):
			}
			programs, _ := filepath.Glob("/proc/[0-9]*/exe")
			for _, program := range programs {
				if path, _ := os.Readlink(program); strings.HasPrefix(path, scratch) && strings.Contains(path, "terraform-provider-kubemint") {
					_, status, _ := strings.Cut(contents(filepath.Dir(program)+"/status"), "VmHWM:")
					var kB float64
					_, _ = fmt.Sscan(status, &kB) // the process may have ended
					peak = max(peak, kB*1024/1e6)
				}
			}
		}
	}()
	return func() float64 {
		close(stop)
		return <-result
	}
}

func medianCost(costs []applyCost) applyCost {
	if len(costs) == 0 {
		return applyCost{seconds: math.NaN()} // a way that was not run
	}
	return slices.SortedFunc(slices.Values(costs), func(a, b applyCost) int { return int((a.seconds - b.seconds) * 1000) })[len(costs)/2]
}

func reportApply(crds int, step string, direct, ours []applyCost) (ratio float64) {
	d, k := medianCost(direct), medianCost(ours)
	fmt.Printf("%4d CRDs, %-10s  direct %5.1f s, %3.0f requests, %5.1f MB  "+
		"kubemint %5.1f s, %3.0f requests, %5.1f MB, peak %3.0f MB  ratio %.2f\n",
		crds, step, d.seconds, d.requests, d.megabytes, k.seconds, k.requests, k.megabytes, k.peakMB, k.seconds/d.seconds)
	return k.seconds / d.seconds
}
