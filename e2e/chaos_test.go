//go:build unix

package e2e

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

var (
	chaosSeeds  = flag.Int("seeds", 100, "how many seeds BenchmarkChaos runs")
	directSeeds = flag.Int("direct-seeds", 20, "how many of them it also runs wired directly")
)

// direct is what `wiring` and knownHost are without kubemint.
const direct = `
variable "host" {}
variable "ca" {}
variable "token" {}
provider "kubernetes" {
  host                   = var.host
  token                  = var.token
  cluster_ca_certificate = var.ca
}
locals {
  cluster = { host = var.host, token = var.token, cluster_ca_certificate = var.ca }
}
provider "helm" { kubernetes = local.cluster }
`

// An update adds to the role's rules with a JSON patch, which shows if it is done twice.
const chaosStack = `
variable "namespace" {}
variable "group" {}
variable "step" { type = number }
resource "helm_release" "app" {
  count     = 2
  name      = "release-${count.index}"
  namespace = var.namespace
  chart     = "../chart"
  values    = [yamlencode({ greeting = "step-${var.step}" })]
}
resource "kubernetes_manifest" "widget" {
  count = 2
  manifest = {
    apiVersion = "${var.group}/v1"
    kind       = "Widget"
    metadata   = { name = "widget-${count.index}", namespace = var.namespace }
    spec       = { text = "step-${var.step}" }
  }
}
resource "kubernetes_config_map_v1" "plain" {
  count = 3
  metadata {
    name      = "plain-${count.index}"
    namespace = var.namespace
  }
  data = { greeting = "step-${var.step}", "only-in-${var.step}" = "yes" }
}
resource "kubernetes_role_v1" "role" {
  metadata {
    name      = "role"
    namespace = var.namespace
  }
  dynamic "rule" {
    for_each = range(var.step)
    content {
      api_groups = [""]
      resources  = ["step-${var.step - rule.value}"]
      verbs      = ["get"]
    }
  }
}
`

// objects returns what the namespace holds, as "NAME VALUE".
func (c cluster) objects(group string) (found []string) {
	type list struct {
		Items []struct {
			Metadata struct {
				Name   string
				Labels struct{ Status string }
			}
			Data  struct{ Greeting string }
			Spec  struct{ Text string }
			Rules []struct{}
		}
	}
	for _, path := range []string{"/api/v1/NS/configmaps", "/api/v1/NS/secrets", "/apis/" + group + "/v1/NS/widgets",
		"/apis/rbac.authorization.k8s.io/v1/NS/roles"} {
		for _, o := range decode[list](c.t, c.do(http.MethodGet, path, "")).Items {
			found = append(found, o.Metadata.Name+" "+o.Data.Greeting+o.Spec.Text+o.Metadata.Labels.Status+strings.Repeat("+", len(o.Rules)))
		}
	}
	return slices.Sorted(slices.Values(found))
}

// objectsAfter is what objects must return after a step. The third is the destroy.
func objectsAfter(step int) (want []string) {
	if step == 3 {
		return nil
	}
	for _, name := range []string{"plain-0", "plain-1", "plain-2", "release-0", "release-1", "widget-0", "widget-1"} {
		want = append(want, fmt.Sprint(name, " step-", step))
	}
	for i := range 2 {
		want = append(want, fmt.Sprintf("sh.helm.release.v1.release-%d.v%d deployed", i, step))
		if step == 2 {
			want = append(want, fmt.Sprintf("sh.helm.release.v1.release-%d.v1 superseded", i))
		}
	}
	return slices.Sorted(slices.Values(append(want, "role "+strings.Repeat("+", step))))
}

// errWrong marks a wrong result, as against a run that failed and said so.
var errWrong = errors.New("a wrong result")

// A chaosRun takes the stack through create, update and destroy.
type chaosRun struct {
	group, engine, access string
	providers             generation
	seed                  uint64
	// hostile chooses one fault that need not be survived, in place of many that must.
	hostile bool
}

// run returns the first thing that goes wrong.
func (r chaosRun) run(c cluster) error {
	c = c.withNamespace()
	var faults interface {
		handle(w http.ResponseWriter, r *http.Request, forward http.Handler)
		begin(step int)
		// end returns the object to which another writer has given the last value, if any.
		end() (theirs string, err error)
	} = newTransientFaults(c, r.seed)
	if r.hostile {
		faults = newHostileFault(c, r.seed)
	}
	p := providerProject(c.t, r.engine, "test").on(c, c.token("admin")).with("TF_VAR_host="+c.behind(faults.handle), "TF_VAR_group="+r.group)
	p = p.withStack(r.providers, r.access+chaosStack)
	if r.hostile && r.access != direct {
		p.set(`wait = "3s"`)
	}
	p.init()
	for i, command := range []string{"apply", "apply", "destroy"} {
		step := p.with(fmt.Sprint("TF_VAR_step=", min(i+1, 2)))
		faults.begin(i + 1)
		run := step.tf(command, "-auto-approve")
		theirs, err := faults.end()
		if err != nil {
			return err
		}
		if problem := judge(i+1, run.code == 0, c.objects(r.group), p, theirs); problem != "" {
			return fmt.Errorf("%w in step %d, with %v: %s", errWrong, i+1, faults, problem)
		}
		switch {
		case run.code != 0:
			return fmt.Errorf("step %d failed, with %v: %s", i+1, faults, run.stderr)
		case theirs != "":
			return nil // the next step would have to take the object back
		case command == "apply" && !r.hostile:
			if plan := step.tf("plan", "-detailed-exitcode"); plan.code != 0 {
				return fmt.Errorf("the plan after step %d is not empty: %s%s", i+1, plan.stdout, plan.stderr)
			}
		}
	}
	return nil
}

// judge compares the cluster's objects with what a step asked for, and with the state.
func judge(step int, passed bool, got []string, p project, theirs string) (problem string) {
	var state savedState
	if exists(p.path("terraform.tfstate")) {
		state = p.state()
	}
	count := func(prefix string) int {
		return len(slices.DeleteFunc(slices.Clone(got), func(o string) bool { return !strings.HasPrefix(o, prefix) }))
	}
	for prefix, resourceType := range map[string]string{
		"release-": "helm_release", "widget-": "kubernetes_manifest", "plain-": "kubernetes_config_map_v1", "role": "kubernetes_role_v1",
	} {
		// A create that fails may leave an object that the state lacks.
		if inState := len(state.ids(resourceType)); (step > 1 || passed) && inState < count(prefix) && !strings.HasPrefix(theirs, prefix) {
			return fmt.Sprintf("the state has %d of %s, and the cluster %q", inState, resourceType, got)
		}
	}
	for _, resource := range state.Resources {
		for _, instance := range resource.Instances {
			if resource.Type == "helm_release" && instance.Attributes.Version == "" {
				return "the state holds a release without a version"
			}
		}
	}
	isTheirs := func(o string) bool { return theirs != "" && strings.HasPrefix(o, theirs+" ") }
	switch {
	case slices.Contains(got, "role +++"):
		return "a patch was applied twice"
	case theirs != "" && !slices.Contains(got, theirs+" theirs"):
		return fmt.Sprintf("another writer's %s was overwritten: %q", theirs, got)
	case passed && !slices.Equal(slices.DeleteFunc(got, isTheirs), slices.DeleteFunc(objectsAfter(step), isTheirs)):
		return fmt.Sprintf("it passed, and the cluster holds %q", got)
	}
	return ""
}

func chaosCluster(t testing.TB) (c cluster, group string) {
	c = ownCluster(t)
	check(t, c.Start(t.Context()))
	return c, c.withWidgets()
}

func TestAStackComesThroughChaos(t *testing.T) {
	eachGeneration(t, func(t *testing.T, engine string, g generation) {
		c, group := chaosCluster(t)
		check(t, chaosRun{group: group, engine: engine, access: wiring + knownHost, providers: g, seed: uint64(len(engine))}.run(c))
	})
}

// These seeds are a sample of the sweep in internal/serve/sweep, with the real providers and API server.
func TestNoFaultGivesAWrongResult(t *testing.T) {
	t.Parallel()
	for seed := range uint64(4) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			c := sharedCluster(t)
			err := seeded(seed, c.withWidgets(), wiring+knownHost, true).run(c)
			if errors.Is(err, errWrong) || errors.Is(err, errNotInjected) {
				t.Error(err)
			}
		})
	}
}

// seeded gives four seeds in a row each engine with each generation of the providers.
func seeded(seed uint64, group, access string, hostile bool) chaosRun {
	return chaosRun{
		group: group, access: access, seed: seed, hostile: hostile,
		engine: []string{"terraform", "tofu"}[seed%2], providers: []generation{currentProviders, olderProviders}[seed/2%2],
	}
}

// BenchmarkChaos is a benchmark only so that `make test` does not run it.
func BenchmarkChaos(b *testing.B) {
	const workers = 6 // they mostly wait
	ways := map[string]string{"direct": direct, "kubemint": wiring + knownHost}
	var mu sync.Mutex
	counts := map[string]int{}
	var all sync.WaitGroup
	var jobs atomic.Int64
	for range workers {
		all.Go(func() {
			c, group := chaosCluster(b)
			for job := int(jobs.Add(1) - 1); job/2 < *chaosSeeds; job = int(jobs.Add(1) - 1) {
				seed, faults := uint64(job/2), []string{"transient", "hostile"}[job%2]
				for _, way := range slices.Sorted(maps.Keys(ways)) {
					if way == "direct" && job/2 >= *directSeeds {
						continue
					}
					err := seeded(seed, group, ways[way], faults == "hostile").run(c)
					result := resultOf(err)
					fmt.Printf("%-9s seed %3d %-8s %s\n", faults, seed, way, result)
					mu.Lock()
					counts[faults+" "+way+" "+result]++
					mu.Unlock()
					if way == "kubemint" && (result == "wrong" || err != nil && faults == "transient") {
						fmt.Println(err)
					}
				}
			}
		})
	}
	all.Wait()
	for _, key := range slices.Sorted(maps.Keys(counts)) {
		fmt.Println(key, counts[key])
	}
	if counts["transient kubemint wrong"]+counts["hostile kubemint wrong"] > 0 || counts["transient kubemint passed"]*100 < 95**chaosSeeds {
		b.Error("no result may be wrong through kubemint, and 95% of the runs with transient faults must pass")
	}
}

func resultOf(err error) string {
	switch {
	case err == nil:
		return "passed"
	case errors.Is(err, errWrong):
		return "wrong"
	case errors.Is(err, errNotInjected):
		return "undisturbed"
	}
	return "failed"
}
