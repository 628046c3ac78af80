//go:build unix

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd/api"
)

func configMap(name, more string) string {
	return fmt.Sprintf(`
resource "kubernetes_config_map_v1" %q {
  metadata {
    name      = %[1]q
    namespace = var.namespace
  }
  %s
}
`, name, more)
}

// creatorsInOrder returns the user behind each object that was created in the test's namespace.
func (c cluster) creatorsInOrder() (users []string) {
	for _, r := range must(c.Audit())(c.t) {
		if r.Verb == "create" && r.ResponseStatus.Code == http.StatusCreated && strings.Contains(r.RequestURI, "/namespaces/"+c.namespace+"/") {
			users = append(users, r.User.Username)
		}
	}
	return users
}

func (c cluster) kubeconfigFor(user string) string {
	return c.kubeconfig(&api.AuthInfo{Token: c.token(user)})
}

func (p project) adopt() project {
	p.t.Helper()
	p.run(kubemintPath(), "adopt", "--write").ok()
	return p.init()
}

// The clouds' own tokens are tested by `make test-clouds`. Here the cluster says whose a token is.
func TestRenewSwitchesOnlyToTheSameAccount(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		c := sharedCluster(t)
		token := c.token("admin-ann")
		p := providerProject(t, engine, "test").on(c, token).with("TF_VAR_secret="+c.Secret, "TF_VAR_user=admin-ben")
		p.write("main.tf", wiring+pendingHost+configMap("first", "")+`
variable "namespace" {}
variable "secret" { ephemeral = true }
variable "user" { ephemeral = true }`)
		p.set(`wait = "3s"`, `renew = {
  plugin_command = "lab"
  plugin_args    = ["token", var.user, "1h", "mints"]
  plugin_env     = { LAB_SECRET = var.secret }
}`)
		contains(t, p.init().apply().ok(), "The token is not renewed", "admin-ann", "admin-ben")

		p = p.with("TF_VAR_user=admin-ann")
		p.write("second.tf", configMap("second", ""))
		lacks(t, "the plan", p.tf("plan", "-out=saved.tfplan").ok(), "not renewed")
		state := contents(p.path("terraform.tfstate"))
		c.Revoke(token)
		time.Sleep(11 * time.Second)
		contains(t, p.with("TF_VAR_user=admin-ben").tf("apply", "saved.tfplan").fails(1).stdout, "admin-ann", "admin-ben")
		check(t, os.WriteFile(p.path("terraform.tfstate"), []byte(state), 0o600)) // a failed apply makes the plan stale
		p.wipe()
		lacks(t, "the apply", p.tf("apply", "saved.tfplan").ok(), "not renewed")
		equal(t, "the users", c.creatorsInOrder(), []string{"admin-ann", "admin-ann"})
		lacks(t, "the state", contents(p.path("terraform.tfstate")), token, c.Secret)

		p.set(`renew = { cluster_nam = "typo" }`)
		p.tf("plan").fails(1, "cluster_nam", "cluster_name")
	})
}

func TestAdoptKeepsAKubeconfigsUser(t *testing.T) {
	t.Parallel()
	c := sharedCluster(t)
	p := providerProject(t, "terraform", "test").on(c, "").with("TF_VAR_text=" + c.kubeconfigFor("admin-original"))
	p.write("edited", c.kubeconfigFor("admin-edited"))
	p.write("main.tf", `
variable "namespace" {}
variable "text" {}
resource "local_file" "kubeconfig" {
  content  = var.text
  filename = "kubeconfig"
  provisioner "local-exec" { command = "cp edited kubeconfig" }
}
provider "kubernetes" { config_path = local_file.kubeconfig.filename }`+configMap("direct", ""))
	p.init().apply("-target=local_file.kubeconfig").ok()
	p.apply().ok()
	p.write("second.tf", configMap("adopted", ""))
	p.adopt().apply().ok()
	equal(t, "the users", c.creatorsInOrder(), []string{"admin-edited", "admin-edited"})

	// Wired directly, the kubeconfig's token comes before the plugin. adopt cannot see that, and cannot see a switch's value.
	p = providerProject(t, "terraform", "test").on(c, "").with("LAB_SECRET=" + c.Secret)
	p.write("kubeconfig", c.kubeconfigFor("admin-file"))
	both := `
variable "namespace" {}
provider "kubernetes" {
  config_path = "kubeconfig"
  exec {
    api_version = "client.authentication.k8s.io/v1beta1"
    command     = "lab"
    args        = ["token", "admin-plugin", "1h", "mints"]
  }
}` + configMap("both", "")
	p.write("main.tf", both)
	p.init().apply().ok()
	equal(t, "the user", c.creatorsInOrder()[2:], []string{"admin-file"})
	p.run(kubemintPath(), "adopt", "--write").fails(1, "left alone", "decides who signs in")
	p.write("main.tf", strings.Replace(both, `"kubeconfig"`, `var.namespace == "" ? null : "kubeconfig"`, 1))
	p.adopt().apply().fails(1, "The kubeconfig and the block both name a user")

	// The block's plugin does come before the file's, also if that one's program is missing.
	p.write("kubeconfig", c.kubeconfig(execUser("gke-gcloud-auth-plugin")))
	p.write("second.tf", configMap("plugin", ""))
	p.apply().ok()
	equal(t, "the user", c.creatorsInOrder()[3:], []string{"admin-plugin"})
}

func TestAdoptConvertsProviderForEach(t *testing.T) {
	t.Parallel()
	c := sharedCluster(t)
	p := providerProject(t, "tofu", "test").on(c, "")
	for _, user := range []string{"admin-a", "admin-b"} {
		p.write(user, c.kubeconfigFor(user))
	}
	p.write("main.tf", `
variable "namespace" {}
locals { users = toset(["admin-a", "admin-b"]) }
provider "kubernetes" {
  alias       = "each"
  for_each    = local.users
  config_path = each.key
}`+configMap("direct", `provider = kubernetes.each["admin-a"]`))
	p.init().apply().ok()
	p.write("second.tf", configMap("adopted", `provider = kubernetes.each["admin-b"]`))
	lacks(t, "the apply", p.adopt().apply().ok(), "Warning")
	p.run(kubemintPath(), "check").ok()
	equal(t, "the users", c.creatorsInOrder(), []string{"admin-a", "admin-b"})

	// As adopt's note says.
	p.run("rm", "second.tf").ok()
	p.apply().ok()
	p.tf("state", "rm", `module.cluster_each["admin-b"]`).ok()
	p.write("main.tf", strings.Replace(contents(p.path("main.tf")), `, "admin-b"`, "", 1))
	p.planIsEmpty()
}

func TestAdoptLeavesATestSuitePassingAndAnUnusedBlockAlone(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		p := providerProject(t, engine, "test")
		p.write("main.tf", `
variable "namespace" { default = "shop" }
variable "token" { default = "made-up" }
provider "kubernetes" {
  host  = "https://127.0.0.1:1"
  token = var.token
}
provider "helm" {
  kubernetes = { host = "https://127.0.0.1:2", token = var.token }
}`+configMap("app", ""))
		p.write("tests/unit.tftest.hcl", `
mock_provider "kubernetes" {}
mock_provider "helm" {}
run "apply" {
  assert {
    condition     = kubernetes_config_map_v1.app.metadata[0].namespace == "shop"
    error_message = "wrong namespace"
  }
}`)
		contains(t, p.init().tf("test").ok(), "1 passed")
		contains(t, p.adopt().tf("test").ok(), "1 passed")
		lacks(t, "kubemint.tf", contents(p.path("kubemint.tf")), "127.0.0.1:2")
	})
}

func TestAdoptKeepsAPodsOwnAccount(t *testing.T) {
	t.Parallel()
	c := sharedCluster(t)
	p := providerProject(t, "terraform", "test").on(c, "")
	p.write("main.tf", `
variable "namespace" {}
variable "in_pod" { default = true }
provider "kubernetes" {
  config_path    = var.in_pod ? null : "~/.kube/config"
  config_context = var.in_pod ? null : "laptop"
}`+configMap("direct", ""))
	p.write("account/token", c.token("admin-pod"))
	p.write("account/ca.crt", c.CA.Certificate)
	p.write("account/namespace", c.namespace)
	// The pod is a mount namespace with a service account's files.
	host, port, _ := strings.Cut(c.Address(), ":")
	p = p.with("KUBERNETES_SERVICE_HOST="+host, "KUBERNETES_SERVICE_PORT="+port)
	p.launcher = []string{"unshare", "--map-root-user", "--mount", "sh", "-ec", `mount -t tmpfs none /var/run
		mkdir -p /var/run/secrets/kubernetes.io
		cp -r account /var/run/secrets/kubernetes.io/serviceaccount
		exec "$@"`, "sh"}
	p.init().apply().ok()
	p.write("second.tf", configMap("adopted", ""))
	p.adopt().apply().ok()
	equal(t, "the users", c.creatorsInOrder(), []string{"admin-pod", "admin-pod"})
}
