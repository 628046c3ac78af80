//go:build node

package e2e

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

var moments = flag.Int("moments", 50, "at how many seeded moments BenchmarkCancel stops a run")

func deploymentOf(name, podSpec string) string {
	return fmt.Sprintf(`{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": %q},
		"spec": {"selector": {"matchLabels": {"app": %[1]q}},
		"template": {"metadata": {"labels": {"app": %[1]q}}, "spec": {"terminationGracePeriodSeconds": 1, %s}}}}`, name, podSpec)
}

func TestNodeAFailedRolloutNamesItsCause(t *testing.T) {
	t.Parallel()
	s := nodeSite(t)
	s.kubectl("label", "namespace", s.namespace, "pod-security.kubernetes.io/enforce=baseline")
	p := s.project("terraform", `
variable "namespace" {}
resource "helm_release" "app" {
  for_each  = toset(["forbidden", "unscheduled", "unpulled", "crashing"])
  name      = each.key
  namespace = var.namespace
  chart     = "./${each.key}"
  timeout   = 20
}`)
	pause := `"containers": [` + appContainer("main", "pause") + `]`
	for name, podSpec := range map[string]string{
		"forbidden":   `"hostNetwork": true, ` + pause,
		"unscheduled": `"nodeSelector": {"no": "such"}, ` + pause,
		"unpulled":    `"containers": [{"name": "main", "image": "lab.test/absent:1", "imagePullPolicy": "Never"}]`,
		"crashing":    `"containers": [{"name": "main", "image": "` + appImage + `", "readinessProbe": {"tcpSocket": {"port": 1}}}]`,
	} {
		p.write(name+"/Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}")
		p.write(name+"/templates/all.yaml", deploymentOf(name, podSpec))
	}
	p.apply().fails(1, "context deadline exceeded", "violates PodSecurity", "didn't match Pod's node affinity", "ErrImageNeverPull",
		"Deployment "+s.namespace+"/crashing is not ready Pod crashing-")
}

func TestNodeADeletionThatNeverEndsNamesItsFinalizer(t *testing.T) {
	t.Parallel()
	s := nodeSite(t)
	p := s.project("tofu", `
variable "namespace" {}
resource "kubernetes_namespace_v1" "doomed" {
  metadata { name = "${var.namespace}-doomed" }
  timeouts { delete = "20s" }
}`)
	p.apply().ok()
	s.do(http.MethodPost, "/api/v1/namespaces/"+s.namespace+"-doomed/configmaps",
		`{"metadata": {"name": "a", "finalizers": ["lab.test/never"]}}`)
	p.tf("destroy", "-auto-approve").fails(1, "Namespace "+s.namespace+"-doomed is still being deleted", "lab.test/never")
}

// stopAt stops a run as a CI runner cancels one, or kills the engine alone, or kills every process.
func stopAt(j *job, how string) {
	ended := make(chan struct{})
	go func() {
		_ = j.cmd.Wait()
		close(ended)
	}()
	then := func(signal syscall.Signal, pid int, wait time.Duration) {
		_ = syscall.Kill(pid, signal)
		select {
		case <-ended:
		case <-time.After(wait):
		}
	}
	switch pid := j.cmd.Process.Pid; how {
	case "cancel":
		then(syscall.SIGINT, pid, 7500*time.Millisecond)
		then(syscall.SIGTERM, pid, 2500*time.Millisecond)
	case "kill the engine":
		// Its providers live on, and the helm provider may finish by itself.
		_ = syscall.Kill(pid, syscall.SIGKILL)
		time.Sleep(20 * time.Second)
	}
	then(syscall.SIGKILL, -j.cmd.Process.Pid, time.Minute)
}

const slowRelease = `
variable "namespace" {}
variable "revision" {}
resource "helm_release" "app" {
  name      = "app"
  namespace = var.namespace
  chart     = "./slow"
  values    = [jsonencode({ revision = var.revision })]
}`

// stopAndApply stops one run at a seeded moment after its release has become pending, and returns what the next apply does.
func stopAndApply(b *testing.B, access string, seed int) (step, result string) {
	s := nodeSite(b)
	p := providerProject(b, []string{"terraform", "tofu"}[seed/2%2], "new").on(s.cluster, s.token("admin-"+s.namespace))
	p.write("main.tf", access+slowRelease)
	p.write("slow/Chart.yaml", "{apiVersion: v2, name: slow, version: 1.0.0}")
	// The hook takes about three seconds, and so does the rollout.
	p.write("slow/templates/hook.yaml", `{"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "hook",
		"annotations": {"helm.sh/hook": "pre-install,pre-upgrade"}}, "spec": {"template": {"spec": {"restartPolicy": "Never",
		"containers": [`+appContainer("main", "cat")+`]}}}}`)
	p.write("slow/templates/app.yaml", deploymentOf("app", `"containers": [{"name": "r{{ .Values.revision }}", "image": "`+appImage+
		`", "args": ["serve", ":8080", "2s"], "readinessProbe": {"tcpSocket": {"port": 8080}, "periodSeconds": 1}}]`))
	p.init()
	defer s.kubectl("delete", "namespace", s.namespace, "--wait=false")
	step = "install"
	if seed%2 == 1 {
		step = "upgrade"
		p.apply("-var=revision=1").ok()
	}
	run := p.start("", p.engine, "apply", "-auto-approve", "-var=revision=2")
	eventually(b, "the release is pending", func() bool { return slices.ContainsFunc(s.statuses(), isPending) })
	time.Sleep(time.Duration(rand.New(rand.NewPCG(uint64(seed), 0)).Int64N(int64(6 * time.Second))))
	stopAt(run, []string{"cancel", "kill the engine", "kill all"}[seed%3])

	next := p.apply("-var=revision=2")
	if next.code == 0 {
		return step, "passed"
	}
	if strings.Contains(next.stderr, "`upgrade_install = true`") {
		p.write("release_override.tf", `resource "helm_release" "app" { upgrade_install = true }`)
		if p.apply("-var=revision=2").code == 0 {
			return step, "passed after the remedy"
		}
	}
	if access != direct {
		fmt.Println(next.stderr)
	}
	return step, "failed"
}

// BenchmarkCancel is a benchmark only so that `make test-node` does not run it.
func BenchmarkCancel(b *testing.B) {
	nodeSite(b)
	var mu sync.Mutex
	counts := map[string]int{}
	var all sync.WaitGroup
	workers := make(chan struct{}, 6) // they mostly wait
	for seed := range *moments {
		for way, access := range map[string]string{"direct": direct, "kubemint": wiring + nodeProvider} {
			workers <- struct{}{}
			all.Go(func() {
				defer func() { <-workers }()
				step, result := stopAndApply(b, access, seed)
				fmt.Printf("seed %2d %-8s %s %s\n", seed, way, step, result)
				mu.Lock()
				defer mu.Unlock()
				counts[way+" "+step+" "+result]++
			})
		}
	}
	all.Wait()
	for _, key := range slices.Sorted(maps.Keys(counts)) {
		fmt.Println(key, counts[key])
	}
	if counts["kubemint install failed"]+counts["kubemint upgrade failed"]+counts["kubemint upgrade passed after the remedy"] > 0 {
		b.Error("every upgrade must pass on the next run, and every install must pass or name a remedy that works")
	}
}
