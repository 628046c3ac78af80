//go:build unix

package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"k8s.io/client-go/tools/clientcmd/api"
)

// The lab's cluster has no controllers, so helm waits for this chart's Deployment or hook until its timeout.
const stuckChart = `
{{ if eq .Values.stuck "rollout" }}
{apiVersion: apps/v1, kind: Deployment, metadata: {name: rollout}, spec: {selector: {matchLabels: {a: b}},
  template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: a}]}}}}
{{ else if eq .Values.stuck "hook" }}
apiVersion: batch/v1
kind: Job
metadata: {name: hook, annotations: {helm.sh/hook: pre-upgrade}}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}
{{ else }}
{apiVersion: v1, kind: ConfigMap, metadata: {name: app}, data: {greeting: "{{ .Values.stuck }}"}}
{{ end }}`

const stuckRelease = `
variable "namespace" {}
variable "stuck" { default = "no" }
variable "timeout" { default = 600 }
resource "helm_release" "app" {
  name      = "app"
  namespace = var.namespace
  chart     = "./stuck"
  timeout   = var.timeout
  values    = [jsonencode({ stuck = var.stuck })]
}`

func (m machine) writeStuckChart() {
	m.write("stuck/Chart.yaml", "{apiVersion: v2, name: stuck, version: 1.0.0}")
	m.write("stuck/templates/all.yaml", stuckChart)
}

func stuckProject(t *testing.T, c cluster, engine string, g generation, token string) project {
	p := providerProject(t, engine, "test").on(c, token).withStack(g, wiring+knownHost+stuckRelease)
	p.writeStuckChart()
	return p.init()
}

// statuses returns those of the records in the test's namespace.
func (c cluster) statuses() (statuses []string) {
	type list struct {
		Items []struct {
			Metadata struct{ Labels struct{ Status string } }
		}
	}
	for _, item := range decode[list](c.t, c.do(http.MethodGet, "/api/v1/NS/secrets", "")).Items {
		statuses = append(statuses, item.Metadata.Labels.Status)
	}
	return statuses
}

// whenStuck returns once helm is waiting for a "rollout" or a "hook".
func (c cluster) whenStuck(t *testing.T, on string, j *job) *job {
	t.Cleanup(func() {
		_ = syscall.Kill(-j.cmd.Process.Pid, syscall.SIGKILL)
		if t.Failed() {
			t.Log(j.stdout.String(), j.stderr.String())
		}
	})
	path := map[string]string{"rollout": "/apis/apps/v1/NS/deployments", "hook": "/apis/batch/v1/NS/jobs"}[on]
	eventually(t, "helm waits for a "+on, func() bool {
		return strings.Contains(c.do(http.MethodGet, path, ""), `"name":"`+on) && slices.ContainsFunc(c.statuses(), isPending)
	})
	return j
}

func isPending(status string) bool { return strings.HasPrefix(status, "pending-") }

func (j *job) killAll() {
	check(j.t, syscall.Kill(-j.cmd.Process.Pid, syscall.SIGKILL))
	_ = j.cmd.Wait()
}

func TestAnInterruptedRunEndsAndLeavesNoReleasePending(t *testing.T) {
	eachGeneration(t, func(t *testing.T, engine string, g generation) {
		c := sharedCluster(t)
		p := stuckProject(t, c, engine, g, c.token("admin"))
		p.apply().ok()
		for _, on := range []string{"rollout", "hook"} {
			apply := c.whenStuck(t, on, p.start("", engine, "apply", "-auto-approve", "-var=stuck="+on))
			check(t, apply.cmd.Process.Signal(os.Interrupt))
			apply.wait().fails(1)
		}
		equal(t, "the revisions", c.statuses(), []string{"deployed", "failed", "failed"})
		p.apply("-var=stuck=again").ok()
	})
}

func TestAKilledRunIsRecoveredAndALiveOneIsLeftAlone(t *testing.T) {
	t.Parallel()
	c := sharedCluster(t)
	// These are the rights that helm needs for its records.
	c.do(http.MethodPost, "/apis/rbac.authorization.k8s.io/v1/NS/roles", `{"metadata": {"name": "helm"}, "rules": [
		{"apiGroups": [""], "resources": ["secrets"], "verbs": ["get", "list", "create", "update"]},
		{"apiGroups": ["", "apps"], "resources": ["configmaps", "deployments", "replicasets"], "verbs": ["*"]}]}`)
	c.do(http.MethodPost, "/apis/rbac.authorization.k8s.io/v1/NS/rolebindings", `{"metadata": {"name": "helm"},
		"subjects": [{"kind": "User", "name": "deployer"}], "roleRef": {"kind": "Role", "name": "helm"}}`)
	p := stuckProject(t, c, "terraform", currentProviders, c.token("deployer"))
	next := stuckProject(t, c, "tofu", currentProviders, c.token("deployer"))
	p.apply().ok()
	state := contents(p.path("terraform.tfstate"))
	next.write("terraform.tfstate", strings.ReplaceAll(state, "registry.terraform.io", "registry.opentofu.org"))

	live := c.whenStuck(t, "rollout", p.start("", p.engine, "apply", "-auto-approve", "-var=stuck=rollout"))
	next.apply("-var=stuck=again").fails(1, "another operation", "Another run is working on it")
	live.killAll()
	before := c.changes()
	next.tf("plan", "-var=stuck=again").ok()
	equal(t, "the plan's writes", c.changes(), before)
	recovered := next.apply("-var=stuck=again")
	recovered.ok()
	contains(t, recovered.stderr, "marked revision 2 of the release "+c.namespace+"/app as failed")
	equal(t, "the revisions", c.statuses(), []string{"superseded", "failed", "deployed"})
}

func TestTheRemediesForAFailedInstallAndForAnothersPendingReleaseWork(t *testing.T) {
	t.Parallel()
	c := sharedCluster(t)
	p := stuckProject(t, c, "terraform", currentProviders, c.token("admin"))
	p = p.with("KUBECONFIG=" + p.write("kubeconfig", c.kubeconfig(&api.AuthInfo{Token: c.token("admin")})))
	p.apply("-var=stuck=rollout", "-var=timeout=7").fails(1, "Deployment "+c.namespace+"/rollout is not ready")
	p.apply().fails(1, "cannot re-use a name", c.namespace+"/app has the status failed", "`upgrade_install = true`")
	p.write("release_override.tf", `resource "helm_release" "app" { upgrade_install = true }`)
	p.apply().ok()

	another := p.start("", "helm", "upgrade", "app", "./stuck", "--namespace", c.namespace, "--set=stuck=hook", "--server-side=false")
	c.whenStuck(t, "hook", another).killAll()
	refused := p.apply("-var=stuck=again").fails(1, "has the status pending-upgrade", "kubemint did not begin it")
	equal(t, "the revisions", c.statuses(), []string{"superseded", "deployed", "pending-upgrade"})
	p.run("sh", "-c", regexp.MustCompile(`helm rollback .*`).FindString(refused.stderr)).ok()
	p.apply("-var=stuck=again").ok()
}

func TestHelmfileRecoversThroughTheGuidesCommand(t *testing.T) {
	t.Parallel()
	c, m := sharedCluster(t), newMachine(t)
	m = m.with("KUBECONFIG=" + m.write("kubeconfig", c.kubeconfig(&api.AuthInfo{Token: c.token("admin")})))
	m.writeStuckChart()
	m.write("helmfile.yaml.gotmpl",
		`releases: [{name: app, namespace: `+c.namespace+`, chart: ./stuck, wait: true, values: [{stuck: "{{ env "STUCK" }}"}]}]`)
	guide := contents(filepath.Join(repo, "docs/guides/helmfile.md"))
	command := strings.Fields(regexp.MustCompile(`kubemint run --proxy -- helmfile \w+`).FindString(guide))
	m.with("STUCK=no").run(command[0], command[1:]...).ok()
	// kubemint gives its command a process group of its own, so the whole session is killed.
	stuck := c.whenStuck(t, "rollout", m.with("STUCK=rollout").start("", command[0], command[1:]...))
	m.run("pkill", "-KILL", "--session", strconv.Itoa(stuck.cmd.Process.Pid)).ok()
	_ = stuck.cmd.Wait()
	recovered := m.with("STUCK=again").run(command[0], command[1:]...)
	recovered.ok()
	contains(t, recovered.stderr, "marked revision 2 of the release")
}

func TestAClientThatGivesUpOnADeadWebhookStillNamesIt(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		c := sharedCluster(t)
		c.refuseUntil(func() bool { return false })
		p := providerProject(t, engine, "test").on(c, c.token("admin"))
		p.write("main.tf", wiring+knownHost+`
variable "namespace" {}
resource "kubernetes_manifest" "impatient" {
  manifest = { apiVersion = "v1", kind = "ConfigMap", metadata = { name = "one", namespace = var.namespace } }
  timeouts { create = "12s" }
}`)
		p.init().apply().fails(1, `retrying requests for up to 2m0s, because the webhook "late.lab.test"`,
			"s of retries", "failed calling webhook")
		contains(t, p.run(kubemintPath(), "doctor").stdout, "late.lab.test")
	})
}
