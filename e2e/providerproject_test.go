//go:build unix

package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/kubemint/kubemint/e2e/lab"
)

// installProvider puts the provider in a mirror with its own install command, and `lab` in a folder that has no kubemint.
var installProvider = sync.OnceValue(func() error {
	dir := filepath.Join(scratch, "provider")
	out, err := exec.Command("sh", "-ec", `go build -C ../cmd/terraform-provider-kubemint $1 -ldflags=-s -o "$0/"
		"$0/terraform-provider-kubemint" install --dir "$0/mirror"
		rm "$0/terraform-provider-kubemint"
		ln -s ../bin/lab "$0/lab"`, dir, raceFlag()).CombinedOutput()
	if err != nil {
		return fmt.Errorf("%w\n%s", err, out)
	}
	const config = `provider_installation {
		filesystem_mirror { path = %q }
		filesystem_mirror { path = %q }
	}`
	own, older := filepath.Join(dir, "mirror"), filepath.Join(repo, ".lab", "older", "mirror")
	return errors.Join(
		os.WriteFile(filepath.Join(dir, "terraformrc"), fmt.Appendf(nil, config, own, labPath("mirror")), 0o600),
		os.WriteFile(filepath.Join(dir, "older.terraformrc"), fmt.Appendf(nil, config, own, older), 0o600))
})

// A generation is a pair of versions of the kubernetes and helm providers.
type generation string

const (
	currentProviders generation = "kubernetes 3.1, helm 3.1"
	olderProviders   generation = "kubernetes 2.37, helm 2.17"
)

// eachGeneration runs the older providers on OpenTofu, where their files' names lack the version, and the current ones on Terraform.
func eachGeneration(t *testing.T, test func(t *testing.T, engine string, g generation)) {
	eachEngine(t, func(t *testing.T, engine string) {
		test(t, engine, map[string]generation{"terraform": currentProviders, "tofu": olderProviders}[engine])
	})
}

// withStack writes main.tf, in which version 2 of the helm provider needs a block for its `kubernetes` argument.
func (p project) withStack(g generation, stack string) project {
	if g == olderProviders {
		p = p.with("TF_CLI_CONFIG_FILE=" + filepath.Join(scratch, "provider", "older.terraformrc"))
		stack = regexp.MustCompile(`provider "helm" \{ kubernetes = (\S+) \}`).ReplaceAllString(stack, `provider "helm" {
  kubernetes {
    host                   = $1.host
    token                  = $1.token
    cluster_ca_certificate = $1.cluster_ca_certificate
  }
}`)
	}
	p.write("main.tf", stack)
	return p
}

// providerProject checks out an example on a machine that has the provider, and no kubemint.
func providerProject(t testing.TB, engine, example string) project {
	check(t, installProvider())
	dir := filepath.Join(scratch, "provider")
	return checkOut(t, engine, example).with("TF_CLI_CONFIG_FILE="+filepath.Join(dir, "terraformrc"), "PATH="+dir+":"+pathWithoutKubemint())
}

func pathWithoutKubemint() string {
	hasKubemint := func(dir string) bool { return exists(filepath.Join(dir, "kubemint")) }
	return strings.Join(slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), hasKubemint), ":")
}

// moveTo takes the configuration, the state and a saved plan to a new machine and folder, and destroys the old ones.
func (p project) moveTo(plan string) project {
	next := checkOut(p.t, p.engine, filepath.Base(p.dir))
	next.env = append(slices.Clone(p.env), "HOME="+next.home)
	next.launcher = p.launcher
	for _, pattern := range []string{"*.tf", "*.tfstate", plan} {
		for _, path := range must(filepath.Glob(p.path(pattern)))(p.t) {
			check(p.t, os.Rename(path, next.path(filepath.Base(path))))
		}
	}
	p.wipe()
	check(p.t, os.RemoveAll(p.dir))
	return next.init()
}

type savedState struct {
	Outputs   map[string]struct{ Value string }
	Resources []struct {
		Type      string
		Instances []struct{ Attributes struct{ ID, Version string } }
	}
}

func (p project) state() savedState {
	return decode[savedState](p.t, contents(p.path("terraform.tfstate")))
}

// ids returns the id of each instance of a resource type in the state.
func (s savedState) ids(resourceType string) (ids []string) {
	for _, resource := range s.Resources {
		for _, instance := range resource.Instances {
			if resource.Type == resourceType {
				ids = append(ids, instance.Attributes.ID)
			}
		}
	}
	slices.Sort(ids)
	return ids
}

// providerExample checks out the example that makes its own clusters.
func providerExample(t *testing.T, engine string) (project, func(project) cluster) {
	clusters := t.TempDir()
	p := providerProject(t, engine, "provider").with("TF_VAR_clusters=" + clusters)
	janitor := newMachine(t)
	t.Cleanup(func() {
		for _, dir := range must(filepath.Glob(filepath.Join(clusters, "*")))(t) {
			janitor.run("lab", "down", dir).ok()
		}
	})
	return p, func(p project) cluster {
		dir := filepath.Join(clusters, p.state().ids("terraform_data")[0])
		return cluster{Cluster: must(lab.Load(dir))(t), t: t, namespace: "default"}
	}
}

// changes returns the requests that have changed something in the test's namespace, as "verb name".
func (c cluster) changes() (changes []string) {
	for _, r := range must(c.Audit())(c.t) {
		path, query, _ := strings.Cut(r.RequestURI, "?")
		reads := slices.Contains([]string{"get", "list", "watch"}, r.Verb) || strings.Contains(query, "dryRun=All")
		if !reads && strings.Contains(path, "/namespaces/"+c.namespace+"/") {
			changes = append(changes, r.Verb+" "+filepath.Base(path))
		}
	}
	return changes
}

func (c cluster) configMaps() (names []string) {
	type list struct {
		Items []struct{ Metadata struct{ Name string } }
	}
	for _, item := range decode[list](c.t, c.do(http.MethodGet, "/api/v1/NS/configmaps", "")).Items {
		names = append(names, item.Metadata.Name)
	}
	return names
}

// wiring is all that a stack writes beside the kubemint provider's block.
const wiring = `
terraform {
  required_providers {
    kubemint = { source = "kubemint/kubemint" }
  }
}
module "cluster" { source = "../../modules/cluster-state" }
ephemeral "kubemint_endpoint" "main" { cluster = module.cluster.ref }
provider "kubernetes" {
  host                   = ephemeral.kubemint_endpoint.main.host
  token                  = ephemeral.kubemint_endpoint.main.token
  cluster_ca_certificate = ephemeral.kubemint_endpoint.main.cluster_ca_certificate
}
provider "helm" { kubernetes = ephemeral.kubemint_endpoint.main.helm }
`

// workloads is a release and a ConfigMap in var.namespace.
const workloads = `
variable "namespace" {}
variable "greeting" { default = "hello" }
resource "helm_release" "app" {
  name      = "app"
  namespace = var.namespace
  chart     = "../chart"
  values    = [yamlencode({ greeting = var.greeting })]
}
resource "kubernetes_config_map_v1" "plain" {
  metadata {
    name      = "plain"
    namespace = var.namespace
  }
  data = { greeting = var.greeting }
}
`

// pendingHost makes the host unknown at plan whenever var.tag changes.
const pendingHost = `
variable "host" {}
variable "ca" {}
variable "tag" { default = "first" }
variable "token" { ephemeral = true }
resource "terraform_data" "cluster" {
  input = { host = var.host, tag = var.tag }
}
provider "kubemint" {
  host                   = terraform_data.cluster.output.host
  cluster_ca_certificate = var.ca
  token                  = var.token
}
`

// on gives the variables of pendingHost and workloads.
func (p project) on(c cluster, token string) project {
	return p.with("TF_VAR_host="+c.Host(), "TF_VAR_ca="+c.CA.Certificate, "TF_VAR_token="+token, "TF_VAR_namespace="+c.namespace)
}

// set adds arguments to the kubemint provider's block, in place of those of an earlier call.
func (p project) set(arguments ...string) {
	p.write("kubemint_override.tf", "provider \"kubemint\" {\n"+strings.Join(arguments, "\n")+"\n}\n")
}
