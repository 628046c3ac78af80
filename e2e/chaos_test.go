//go:build unix

package e2e

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"hash/fnv"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
)

var chaosSeeds = flag.Int("seeds", 100, "how many seeds BenchmarkChaos runs")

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
provider "helm" {
  kubernetes = { host = var.host, token = var.token, cluster_ca_certificate = var.ca }
}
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

// chaos disturbs one request in twenty, and restarts the API server once. What becomes of a request
// depends on the seed, its path and how often that has been asked for, and so not on their order.
type chaos struct {
	cluster   cluster
	seed      uint64
	mu        sync.Mutex
	asked     map[string]uint64
	writes    int
	restartAt int // which write
	restart   sync.WaitGroup
	injected  int
}

func (c *chaos) handle(w http.ResponseWriter, r *http.Request, forward http.Handler) {
	c.mu.Lock()
	key := r.Method + strings.ReplaceAll(r.URL.Path, c.cluster.namespace, "")
	c.asked[key]++
	hash := fnv.New64()
	fmt.Fprint(hash, key, c.asked[key])
	fault := rand.New(rand.NewPCG(c.seed, hash.Sum64())).IntN(100)
	if fault < 5 {
		c.injected++
	}
	if r.Method != http.MethodGet {
		c.writes++
		if c.writes == c.restartAt {
			c.restart.Go(c.restartAPI)
		}
	}
	c.mu.Unlock()

	switch fault {
	case 0:
		panic(http.ErrAbortHandler)
	case 1:
		forward.ServeHTTP(httptest.NewRecorder(), r)
		panic(http.ErrAbortHandler)
	case 2:
		forward.ServeHTTP(httptest.NewRecorder(), r)
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusInternalServerError)
		fmt.Fprint(w, `{"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": 500, "message": "etcdserver: request timed out"}`)
	case 3:
		http.Error(w, "no healthy upstream", http.StatusServiceUnavailable)
	case 4:
		w.Header().Set("Retry-After", "1")
		http.Error(w, "Too many requests, please try again later.", http.StatusTooManyRequests)
	default:
		forward.ServeHTTP(w, r)
	}
}

func (c *chaos) restartAPI() {
	c.cluster.KillAPI()
	if err := c.cluster.StartAPI(context.Background()); err != nil {
		c.cluster.t.Error(err)
	}
}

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

// errDisagree means that an object was lost or doubled, or that a release is pending.
var errDisagree = errors.New("the state and the cluster disagree")

// runChaos takes the stack through create, update and destroy, and returns the first thing that goes wrong.
func runChaos(c cluster, group, engine, access string, seed uint64) (injected int, err error) {
	c = c.withNamespace()
	const fewestWrites = 40
	disturbed := &chaos{cluster: c, seed: seed, asked: map[string]uint64{}, restartAt: 1 + rand.New(rand.NewPCG(seed, 0)).IntN(fewestWrites)}
	defer disturbed.restart.Wait()
	p := providerProject(c.t, engine, "test").on(c, c.token("admin")).with("TF_VAR_host="+c.behind(disturbed.handle), "TF_VAR_group="+group)
	p.write("main.tf", access+chaosStack)
	p.init()
	for i, command := range []string{"apply", "apply", "destroy"} {
		step := p.with(fmt.Sprint("TF_VAR_step=", min(i+1, 2)))
		run := step.tf(command, "-auto-approve")
		disturbed.restart.Wait()
		if run.code != 0 {
			return 0, fmt.Errorf("step %d failed: %s", i+1, run.stderr)
		}
		got, state := c.objects(group), p.state()
		inState := len(slices.Concat(state.ids("helm_release"), state.ids("kubernetes_manifest"), state.ids("kubernetes_config_map_v1"),
			state.ids("kubernetes_role_v1")))
		switch {
		case !slices.Equal(got, objectsAfter(i+1)) || inState != []int{8, 8, 0}[i]:
			return 0, fmt.Errorf("%w after step %d: %d in the state, and in the cluster %q", errDisagree, i+1, inState, got)
		case command == "apply":
			if plan := step.tf("plan", "-detailed-exitcode"); plan.code != 0 {
				return 0, fmt.Errorf("the plan after step %d is not empty: %s%s", i+1, plan.stdout, plan.stderr)
			}
		}
	}
	disturbed.mu.Lock()
	defer disturbed.mu.Unlock()
	if disturbed.writes < fewestWrites {
		return 0, fmt.Errorf("there were only %d writes, so the restart may have been left out", disturbed.writes)
	}
	return disturbed.injected, nil
}

func chaosCluster(t testing.TB) (c cluster, group string) {
	c = ownCluster(t)
	check(t, c.Start(t.Context()))
	return c, c.withWidgets()
}

func TestAStackComesThroughChaos(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		c, group := chaosCluster(t)
		injected, err := runChaos(c, group, engine, wiring+knownHost, uint64(len(engine)))
		check(t, err)
		if injected < 5 {
			t.Errorf("only %d faults were injected", injected)
		}
	})
}

// BenchmarkChaos is a benchmark only so that `make test` does not run it. Seeds take the engines in turn.
func BenchmarkChaos(b *testing.B) {
	const workers = 3 // they mostly wait for a restart
	ways := map[string]string{"direct": direct, "kubemint": wiring + knownHost}
	var mu sync.Mutex
	passed := map[string]int{}
	var all sync.WaitGroup
	for worker := range workers {
		all.Go(func() {
			c, group := chaosCluster(b)
			for seed := worker; seed < *chaosSeeds; seed += workers {
				for _, way := range slices.Sorted(maps.Keys(ways)) {
					_, err := runChaos(c, group, []string{"terraform", "tofu"}[seed%2], ways[way], uint64(seed))
					fmt.Printf("seed %3d %-8s passed: %-5t disagreed: %t\n", seed, way, err == nil, errors.Is(err, errDisagree))
					mu.Lock()
					if err == nil {
						passed[way]++
					} else if way == "kubemint" {
						fmt.Println(err)
					}
					mu.Unlock()
				}
			}
		})
	}
	all.Wait()
	fmt.Printf("of %d seeds, %d passed through kubemint and %d directly\n", *chaosSeeds, passed["kubemint"], passed["direct"])
	if passed["kubemint"] < *chaosSeeds {
		b.Error("every seed must pass through kubemint")
	}
}
