//go:build unix

package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubemint/kubemint/internal/serve/apischema"
)

// deployed checks all that the example puts in the cluster.
func (c cluster) deployed(greeting string, releases ...string) {
	c.t.Helper()
	equal(c.t, "ConfigMaps", c.configMaps(), releases)
	for _, got := range c.greetings(releases...) {
		equal(c.t, "a release's greeting", got, greeting)
	}
	contains(c.t, c.do(http.MethodGet, "/apis/example.com/v1/NS/greetings/custom", ""), `"text":"`+greeting+`"`)
	contains(c.t, c.do(http.MethodGet, "/apis/apps/v1/NS/deployments/built-in", ""), `["echo","`+greeting+`"]`)
}

// This test's API server is two minor versions older than the provider's built-in document.
func TestProviderFromEmptyStateToDestroy(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		p, made := providerExample(t, engine)
		p = p.with("PATH=" + strings.Join([]string{labPath("../older/bin"), filepath.Join(scratch, "provider"), pathWithoutKubemint()}, ":"))
		lacks(t, "a correct first plan", p.init().tf("plan", "-out=first.tfplan").ok(), "Warning")
		p = p.moveTo("first.tfplan")
		// On a busy machine, the new cluster may be slow enough to earn that one.
		lacks(t, "a correct first apply", strings.Replace(p.tf("apply", "first.tfplan").ok(), "Warning: kubemint held", "", 1), "Warning")
		c := made(p)
		contains(t, c.do(http.MethodGet, "/version", ""), `"minor": "32"`)
		c.deployed("hello", "web", "worker")
		p.planIsEmpty()

		// The whole kubeconfig is unknown, while one release changes and another is removed.
		p = p.with("TF_VAR_cluster_tag=second", "TF_VAR_greeting=again", `TF_VAR_releases=["web"]`)
		before := c.changes()
		contains(t, p.tf("plan", "-out=second.tfplan").ok(), "0 to add, 5 to change, 1 to destroy")
		equal(t, "changes after the plan", c.changes(), before)
		lacks(t, "the plan", unzipped(t, p.path("second.tfplan")), c.Secret)
		contains(t, p.tf("apply", "second.tfplan").ok(), "0 added", "1 destroyed")
		c.deployed("again", "web")
		lacks(t, "the state", contents(p.path("terraform.tfstate")), c.Secret)

		// Another machine lacks the inline secret, and is told the way on.
		p.wipe()
		p = p.with("TF_VAR_cluster_tag=third")
		p.tf("plan").fails(1, "this machine's store lacks it", "-target")
		p.apply("-target=terraform_data.cluster").ok()

		before = c.changes()
		p.destroy()
		contains(t, strings.Join(c.changes()[len(before):], ", "), "delete web", "delete custom", "delete built-in")
	})
}

func TestProviderWhenTheClusterIsReplacedOrGone(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		p, made := providerExample(t, engine)
		p = p.with(`TF_VAR_releases=["web"]`)
		p.init().apply().ok()

		gone := func() string { return "KUBEMINT_CLUSTER_GONE=" + p.state().ids("kubemint_cluster")[0] }
		p = p.with("TF_VAR_greeting=again")
		p.apply("-replace=terraform_data.cluster").fails(1, "the settings now lead to another", gone())
		equal(t, "changes to the new cluster", made(p).changes(), nil)
		p.with(gone()).apply("-refresh=false").fails(1, "without -refresh=false")
		p.with(gone()).apply().ok()
		made(p).deployed("again", "web")

		// Deleted by hand, and then replaced.
		p.run("lab", "down", made(p).Dir).ok()
		p.set(`wait = "2s"`)
		p.tf("plan", "-replace=terraform_data.cluster").fails(1, "cannot reach", gone())
		p.set()
		p = p.with("TF_VAR_cluster_gone=" + p.state().ids("kubemint_cluster")[0])
		contains(t, p.apply("-replace=terraform_data.cluster").ok(), "The cluster counts as empty")
		made(p).deployed("again", "web")

		// cluster_gone is still set at the next outage.
		p.run("lab", "down", made(p).Dir).ok()
		p.set(`wait = "2s"`)
		state := contents(p.path("terraform.tfstate"))
		contains(t, p.apply().fails(1, "cannot reach", gone()).stdout, "cluster_gone is used up")
		equal(t, "the state", contents(p.path("terraform.tfstate")), state)

		contains(t, p.with(gone()).tf("destroy", "-auto-approve").ok(), "The cluster counts as empty")
		equal(t, "resources left", len(p.state().Resources), 0)
	})
}

func TestProviderWhileTheHostIsUnknown(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		c := sharedCluster(t)
		token := c.token("admin")
		p := providerProject(t, engine, "test").on(c, token)
		p.write("main.tf", wiring+pendingHost+workloads)
		p.write("credential.tf", `
ephemeral "kubemint_credential" "main" { cluster = module.cluster.ref }
resource "kubernetes_secret_v1" "copy" {
  metadata {
    name      = "copy"
    namespace = var.namespace
  }
  data_wo          = { token = ephemeral.kubemint_credential.main.token }
  data_wo_revision = 1
}`)
		log := p.init().apply().ok()
		lacks(t, "a correct first apply", log, "Warning")
		secret := decode[struct{ Data map[string][]byte }](t, c.do(http.MethodGet, "/api/v1/NS/secrets/copy", ""))
		equal(t, "the write-only copy of the token", string(secret.Data["token"]), token)

		// A new token alone is no change.
		rotated := c.token("admin")
		p = p.on(c, rotated)
		p.planIsEmpty()

		p.tf("state", "rm", "helm_release.app").ok()
		p.tf("import", "helm_release.app", c.namespace+"/app").ok()
		log += p.apply("-var=tag=a", "-var=greeting=a").ok()
		equal(t, "greetings after an import", c.greetings("app", "plain"), []string{"a", "a"})

		log += p.apply("-var=tag=b", "-var=greeting=b", "-target=helm_release.app").ok()
		equal(t, "greetings after -target", c.greetings("app", "plain"), []string{"b", "a"})

		// The host itself changes, but it is the same cluster.
		p = p.with("TF_VAR_host="+gateway(c, func(*http.Request) bool { return false }), "TF_VAR_tag=c", "TF_VAR_greeting=c")
		log += p.tf("plan", "-refresh=false", "-out=c.tfplan").ok() + p.tf("apply", "c.tfplan").ok()
		equal(t, "greetings after -refresh=false", c.greetings("app", "plain"), []string{"c", "c"})
		lacks(t, "the output, the plan or the state", log+unzipped(t, p.path("c.tfplan"))+contents(p.path("terraform.tfstate")), token, rotated)

		// With remember_secrets, a machine that has never seen the cluster can plan its change.
		p.set("remember_secrets = true")
		contains(t, p.apply().ok(), "0 added, 0 changed, 0 destroyed")
		contains(t, contents(p.path("terraform.tfstate")), rotated)
		p.wipe()
		contains(t, p.tf("plan", "-var=tag=d").ok(), "0 to add, 2 to change, 0 to destroy")
	})
}

// The consumer stands in for helmfile_release_set, which keeps the path in its state and runs a program with it.
func TestProviderKubeconfigPathOnAWipedMachine(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		c := sharedCluster(t)
		p := providerProject(t, engine, "test").on(c, c.token("admin"))
		p.write("main.tf", wiring+pendingHost+`
variable "namespace" {}
resource "terraform_data" "consumer" {
  input = { path = module.cluster.kubeconfig_path, namespace = var.namespace }
  provisioner "local-exec" {
    command = "kubectl --kubeconfig ${self.input.path} -n ${self.input.namespace} create configmap consumer"
  }
  provisioner "local-exec" {
    when    = destroy
    command = "kubectl --kubeconfig ${self.input.path} -n ${self.input.namespace} delete configmap consumer"
  }
}
# Destroyed first, through the endpoint. A real consumer's provider block refers to the endpoint instead.
resource "kubernetes_config_map_v1" "after" {
  metadata {
    name      = "after"
    namespace = var.namespace
  }
  depends_on = [terraform_data.consumer]
}
output "path" { value = module.cluster.kubeconfig_path }`)
		p.init().apply().ok()
		equal(t, "ConfigMaps", c.configMaps(), []string{"after", "consumer"})
		path := p.state().Outputs["path"].Value
		contains(t, contents(p.path(path)), "terraform-provider-kubemint")

		check(t, os.Remove(p.path(path)))
		lacks(t, "a plan that changes the cluster", p.tf("plan", "-var=tag=second").ok(), "terraform_data.consumer will")
		equal(t, "the plan wrote the file", exists(p.path(path)), true)

		p.tf("plan", "-destroy", "-out=last.tfplan").ok()
		p = p.moveTo("last.tfplan")
		p.tf("apply", "last.tfplan").ok()
		equal(t, "ConfigMaps", c.configMaps(), nil)
	})
}

func TestProviderEmbedsTheLabsDocument(t *testing.T) {
	t.Parallel()
	served := must(apischema.Parse([]byte(sharedCluster(t).do(http.MethodGet, "/openapi/v2", ""))))(t)
	equal(t, "the document, which `make openapi` writes", must(apischema.Embedded())(t), served)
}
