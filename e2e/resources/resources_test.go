// Package resources tests the provider's resources with the provider in the test's own process. It
// needs only the lab's terraform: a handler stands in for the cluster, and nothing is built or installed.
package resources

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-testing/compare"
	"github.com/hashicorp/terraform-plugin-testing/echoprovider"
	"github.com/hashicorp/terraform-plugin-testing/helper/resource"
	"github.com/hashicorp/terraform-plugin-testing/plancheck"
	"github.com/hashicorp/terraform-plugin-testing/statecheck"
	"github.com/hashicorp/terraform-plugin-testing/tfjsonpath"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/app/provider"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/testutil"
)

const (
	token   = "token-of-the-cluster"
	cluster = "kubemint_cluster.this"
	// parts is what modules/cluster-state holds.
	parts = `
resource "kubemint_cluster" "this" {}
locals { after_cluster = length([kubemint_cluster.this.id]) }
data "kubemint_plan" "this" { after = local.after_cluster }
`
)

func TestMain(m *testing.M) {
	// Without this path, the library would download Terraform.
	terraform, err := filepath.Abs("../../.lab/test/bin/terraform")
	if err != nil || os.Setenv("TF_ACC_TERRAFORM_PATH", terraform) != nil || os.Setenv("CHECKPOINT_DISABLE", "1") != nil {
		os.Exit(1)
	}
	os.Exit(m.Run())
}

func newCluster(t *testing.T, uid string) credential.Cluster {
	return testutil.APIServer(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"apiVersion": "v1", "kind": "APIVersions", "metadata": {"uid": %q}}`, uid)
	})
}

func config(c credential.Cluster, more string) string {
	return parts + fmt.Sprintf(`
provider "kubemint" {
  host                   = %q
  cluster_ca_certificate = %q
  token                  = %q
  %s
}
`, c.Server, c.CA, token, more)
}

func run(t *testing.T, steps ...resource.TestStep) {
	env := environ.Environment{Dir: t.TempDir(), Vars: environ.Vars{
		environ.CacheDirVar + "=" + filepath.Join(t.TempDir(), "cache"), environ.StoreVar + "=file",
	}}
	providers := map[string]func() (tfprotov6.ProviderServer, error){
		"echo": echoprovider.NewProviderServer(),
		"kubemint": func() (tfprotov6.ProviderServer, error) { //nolint:unparam // the library's signature
			p := provider.New("test", env)
			t.Cleanup(p.Close)
			return p.Server(), nil
		},
	}
	resource.ParallelTest(t, resource.TestCase{IsUnitTest: true, Steps: steps, ProtoV6ProviderFactories: providers})
}

func plans(action plancheck.ResourceActionType) resource.ConfigPlanChecks {
	return resource.ConfigPlanChecks{PreApply: []plancheck.PlanCheck{plancheck.ExpectResourceAction(cluster, action)}}
}

func TestTheClusterPlansAChangeOnlyWhileItsSettingsAreUnknown(t *testing.T) {
	first, moved, other := newCluster(t, "one"), newCluster(t, "one"), newCluster(t, "two")
	id, path := statecheck.CompareValue(compare.ValuesSame()), statecheck.CompareValue(compare.ValuesSame())
	unchanged := func() []statecheck.StateCheck {
		return []statecheck.StateCheck{
			id.AddStateValue(cluster, tfjsonpath.New("id")), path.AddStateValue(cluster, tfjsonpath.New("kubeconfig_path")),
		}
	}
	pending := config(first, "after = terraform_data.change.id") + `resource "terraform_data" "change" {}`
	run(t,
		resource.TestStep{Config: config(first, ""), ConfigStateChecks: unchanged()},
		resource.TestStep{
			Config: config(moved, "remember_secrets = true"), ConfigPlanChecks: plans(plancheck.ResourceActionNoop), ConfigStateChecks: unchanged(),
			Check: resource.ComposeTestCheckFunc(
				resource.TestCheckResourceAttr(cluster, "host", moved.Server),
				resource.TestMatchResourceAttr(cluster, "settings", regexp.MustCompile(token))),
		},
		resource.TestStep{Config: config(other, ""), ExpectError: regexp.MustCompile("KUBEMINT_CLUSTER_GONE=")},
		resource.TestStep{
			Config: pending, ConfigPlanChecks: plans(plancheck.ResourceActionUpdate), ConfigStateChecks: unchanged(),
			Check: resource.TestCheckResourceAttr(cluster, "host", first.Server),
		},
	)
}

func TestAnImportPlansNoChange(t *testing.T) {
	c := newCluster(t, "one")
	run(t, resource.TestStep{
		Config:           config(c, "") + "import {\nto = kubemint_cluster.this\nid = \"current\"\n}",
		ConfigPlanChecks: plans(plancheck.ResourceActionNoop),
		Check:            resource.TestMatchResourceAttr(cluster, "settings", regexp.MustCompile(`"uid":"one"`)),
	})
}

// echoed puts an ephemeral resource's result in the state, as echo.this.data.
func echoed(kind, arguments string) string {
	return fmt.Sprintf(`
ephemeral %q "this" {
  cluster = data.kubemint_plan.this.ref
  %s
}
provider "echo" { data = ephemeral.%[1]s.this }
resource "echo" "this" {}`, kind, arguments)
}

func TestTheEphemeralResources(t *testing.T) {
	c := newCluster(t, "one")
	for name, test := range map[string]struct{ arguments, attribute, want string }{
		"kubemint_endpoint":   {"", "helm.host", `^https://127\.0\.0\.1:\d+$`},
		"kubemint_credential": {"", "token", "^" + token + "$"},
		"kubemint_tunnel":     {"target = \"pod/a\"\nport = \"80\"", "address", `^127\.0\.0\.1:\d+$`},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, resource.TestStep{
				Config: config(c, "") + echoed(name, test.arguments),
				Check:  resource.TestMatchResourceAttr("echo.this", "data."+test.attribute, regexp.MustCompile(test.want)),
			})
		})
	}
}

func TestACredentialIsNeverEmptyInAnApply(t *testing.T) {
	run(t,
		resource.TestStep{Config: parts + echoed("kubemint_credential", ""), ExpectError: regexp.MustCompile("settings name no cluster")},
		resource.TestStep{Config: parts},
	)
}
