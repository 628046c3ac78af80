package kubemint_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kubemint/kubemint/internal/testutil"
)

const module = "github.com/kubemint/kubemint"

// layers are the folders under internal, from the top down. A package may import its own layer and those below.
var layers = []string{"app", "serve", "cluster", "auth", "base"}

type goPackage struct{ imports, deps, files []string }

func listPackages(t *testing.T) map[string]goPackage {
	const format = `{{.ImportPath}};{{join .Imports " "}};{{join .Deps " "}};{{range .GoFiles}}{{$.Dir}}/{{.}}|{{end}}`
	packages := map[string]goPackage{}
	for line := range strings.Lines(string(testutil.Must(exec.Command("go", "list", "-f", format, "./...").Output())(t))) {
		parts := strings.Split(strings.TrimSpace(line), ";")
		files := strings.FieldsFunc(parts[3], func(r rune) bool { return r == '|' })
		packages[parts[0]] = goPackage{imports: strings.Fields(parts[1]), deps: strings.Fields(parts[2]), files: files}
	}
	return packages
}

// layerOf returns -1 for a package that is in no layer.
func layerOf(path string) int {
	return slices.IndexFunc(layers, func(layer string) bool { return strings.HasPrefix(path, module+"/internal/"+layer+"/") })
}

func onlyForTests(path string) bool {
	return strings.HasPrefix(path, module+"/") && (strings.HasSuffix(path, "test") || strings.HasSuffix(path, "/testutil"))
}

func TestEachLayerImportsOnlyThoseBelow(t *testing.T) {
	for path, p := range listPackages(t) {
		if onlyForTests(path) {
			continue
		}
		if strings.HasPrefix(path, module+"/internal/") && layerOf(path) < 0 {
			t.Errorf("%s is in no layer", path)
		}
		// Deps, so that a way up through a public package counts too.
		for _, dep := range p.deps {
			if onlyForTests(dep) || layerOf(dep) >= 0 && layerOf(dep) < layerOf(path) {
				t.Errorf("%s depends on %s", path, dep)
			}
		}
	}
}

func TestTheCommandStartsLight(t *testing.T) {
	packages := listPackages(t)
	for _, dep := range packages[module+"/cmd/kubemint"].deps {
		if strings.HasPrefix(dep, "github.com/hashicorp/terraform-plugin") || strings.HasPrefix(dep, "k8s.io/api/") {
			t.Errorf("kubemint links %s", dep)
		}
	}
}

func TestOnlyFrontEndsChangeTheProcess(t *testing.T) {
	processWide := regexp.MustCompile(`os\.(Chdir|Setenv|Unsetenv|Executable|Exit)\(|signal\.(Notify|Ignore\()|debug\.Set|GOMAXPROCS`)
	frontEnds := []string{"cli", "generate"}
	for path, p := range listPackages(t) {
		if onlyForTests(path) || strings.HasPrefix(path, module+"/cmd/") || slices.Contains(frontEnds, filepath.Base(path)) {
			continue
		}
		for _, file := range p.files {
			if found := processWide.Find(testutil.Must(os.ReadFile(file))(t)); found != nil {
				t.Errorf("%s is no front end, and has %s", file, found)
			}
		}
	}
}
