//go:build unix

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubemint/kubemint/credential"
)

// snippet returns the first code block after a heading of a page.
func snippet(t *testing.T, page, heading string) string {
	t.Helper()
	_, rest, _ := strings.Cut(contents(filepath.Join(repo, page)), "# "+heading+"\n")
	block := regexp.MustCompile("(?ms)^```\\w+\n(.*?)^```").FindStringSubmatch(rest)
	if block == nil {
		t.Fatalf("%s has no code under %q", page, heading)
	}
	return block[1]
}

// withContext gives the machine a ~/.kube/config whose only context leads to the test's namespace.
func (m machine) withContext(c cluster, name string, user *api.AuthInfo) {
	config := must(clientcmd.Load([]byte(c.kubeconfig(user))))(m.t)
	context := config.Contexts[config.CurrentContext]
	context.Namespace = c.namespace
	config.Contexts, config.CurrentContext = map[string]*api.Context{name: context}, name
	m.write(filepath.Join(m.home, ".kube", "config"), string(must(clientcmd.Write(*config))(m.t)))
}

func TestTheREADMEsUsesRunAsTheyStand(t *testing.T) {
	t.Parallel()
	const release = `resource "helm_release" "app" {
  name      = "app"
  namespace = %q
  chart     = "../chart"
}`
	use := func(heading string, test func(*testing.T, cluster, project, string)) {
		t.Run(heading, func(t *testing.T) {
			t.Parallel()
			c, p := sharedCluster(t), checkOut(t, "terraform", "test")
			p.withContext(c, "prod", &api.AuthInfo{Token: c.token("admin-reader")})
			test(t, c, p, snippet(t, "README.md", heading))
		})
	}
	use("The provider", func(t *testing.T, c cluster, p project, diff string) {
		before := regexp.MustCompile(`(?m)^\+.*\n|^-`).ReplaceAllString(diff, "")
		p.write("main.tf", before+fmt.Sprintf(release, c.namespace))
		p.run("kubemint", "adopt", "--write").ok()
		written := strings.Join(strings.Fields(contents(p.path("kubemint.tf"))+contents(p.path("main.tf"))), " ")
		for _, added := range regexp.MustCompile(`(?m)^\+(.*)`).FindAllStringSubmatch(diff, -1) {
			contains(t, written, strings.Join(strings.Fields(added[1]), " "))
		}
	})
	use("A `data \"external\"` program", func(t *testing.T, c cluster, p project, hcl string) {
		p.write("main.tf", hcl+fmt.Sprintf(release, c.namespace))
		p.init().apply().ok()
		equal(t, "writers", c.writers(), []string{"admin-reader"})
		lacks(t, "the state", contents(p.path("terraform.tfstate")), "eyJ")
	})
	use("An exec plugin in a kubeconfig", func(t *testing.T, c cluster, p project, users string) {
		p.withContext(c, "prod", must(clientcmd.Load([]byte(users)))(t).AuthInfos["prod"])
		p.script("aws", "# A mock of awscli.clidriver.\necho \"$*\" >>calls\n"+reply(credential.V1beta1, c.token("admin-aws")))
		p = p.with("PATH=" + p.dir + ":" + os.Getenv("PATH"))
		for range 2 {
			contains(t, p.run("kubectl", "auth", "whoami").ok(), "admin-aws")
		}
		equal(t, "calls", contents(p.path("calls")), "eks get-token --cluster-name prod\n")
	})
	use("`KUBECONFIG` for helmfile", func(t *testing.T, c cluster, p project, commands string) {
		p.write("helmfile.yaml", "releases: [{name: app, chart: ../chart, namespace: "+c.namespace+"}]")
		p.run("sh", "-ec", commands).ok()
		equal(t, "greetings", c.greetings("app"), []string{"hello"})
	})
	use("Inspecting a token", func(t *testing.T, c cluster, p project, commands string) {
		c.do(http.MethodPost, "/api/v1/NS/serviceaccounts", `{"metadata": {"name": "default"}}`)
		out := p.run("sh", "-ec", commands).ok()
		contains(t, out, "admin-reader", "system:serviceaccount:"+c.namespace+":default", "Expires")
		lacks(t, "the output", out, "eyJ")
	})
}

func TestTheGuideToTerraformTest(t *testing.T) {
	const guide = "docs/guides/terraform-test.md"
	eachEngine(t, func(t *testing.T, engine string) {
		c, p := sharedCluster(t), providerProject(t, engine, "test")
		p = p.with("TF_VAR_namespace=" + c.namespace)
		p.withContext(c, "test", &api.AuthInfo{Token: c.token("admin-tester")})
		p.write("main.tf", wiring+`
variable "namespace" {}
provider "kubemint" { config_path = "missing" }`+configMap("app", ""))
		p.write("tests/unit.tftest.hcl", snippet(t, guide, "Without a cluster"))
		p.write("tests/cluster.tftest.hcl", snippet(t, guide, "With a real cluster"))
		contains(t, p.init().tf("test").ok(), "2 passed")
		equal(t, "changes", c.changes(), []string{"create configmaps", "delete app"})
	})
}

func TestTheGuidesWorkflowPassesActionlint(t *testing.T) {
	t.Parallel()
	workflow := snippet(t, "docs/guides/plan-and-apply.md", "4. Add the workflow")
	m := newMachine(t)
	m.run("actionlint", m.write("terraform.yml", workflow)).ok()
}
