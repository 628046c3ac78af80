//go:build unix

package e2e

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd/api"
)

var update = flag.Bool("update", false, "write the provider's registry pages, and do not only check them")

func TestTheRegistryPagesAreCurrent(t *testing.T) {
	t.Parallel()
	p := providerProject(t, "terraform", "../")
	p.write("main.tf", contents(p.path("examples/registry/resources/kubemint_cluster/resource.tf")))
	// tfplugindocs looks for the schema under the provider's short name.
	schema := strings.Replace(p.init().tf("providers", "schema", "-json").ok(), "registry.terraform.io/kubemint/kubemint", "kubemint", 1)
	const tool = "github.com/hashicorp/terraform-plugin-docs/cmd/tfplugindocs"
	build := exec.Command("go", "build", raceFlag(), "-o", p.path("tfplugindocs"), tool)
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	p.run("./tfplugindocs", "generate", "--provider-name=kubemint", "--providers-schema="+p.write("schema.json", schema),
		"--examples-dir=examples/registry", "--rendered-website-dir=pages").ok()
	pages := filepath.Join(repo, "docs", "registry")
	if *update {
		check(t, os.RemoveAll(pages))
		check(t, os.CopyFS(pages, os.DirFS(p.path("pages"))))
	}
	if diff := p.run("diff", "-r", pages, "pages"); diff.code != 0 {
		t.Errorf("run `make generate`:\n%s", diff.stdout)
	}
}

func TestTheRegistrysExamplesRun(t *testing.T) {
	t.Parallel()
	c, examples := sharedCluster(t), 0
	for _, path := range filesUnder(filepath.Join(repo, "examples", "registry")) {
		if filepath.Ext(path) != ".tf" {
			continue
		}
		examples++
		p := providerProject(t, "terraform", "../") // beside modules/
		p.write(filepath.Join(p.home, ".kube", "config"), c.kubeconfig(&api.AuthInfo{Token: c.token("admin")}))
		p.write("main.tf", contents(path))
		p.init()
		if script := filepath.Join(filepath.Dir(path), "import.sh"); exists(script) {
			p.run("sh", script).ok()
		}
		p.apply().ok()
	}
	equal(t, "examples, one for each page", examples, len(filesUnder(filepath.Join(repo, "docs", "registry"))))
}
