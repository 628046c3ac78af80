package kubemint_test

import (
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kubemint/kubemint/internal/testutil"
)

const module = "github.com/kubemint/kubemint"

// layers go from the top down. A package may import its own layer and those below. CONTRIBUTING.md draws them.
var layers = []string{
	`cmd/.*`,
	`internal/(cli|provider|generate|fastpath).*|`,
	`internal/(run|wrap|whoami|doctor|inspect|breakglass).*`,
	`internal/(terraform|tunnel|proxy)`,
	`internal/(publish|relay)`,
	`internal/(access|daemon|portforward.*)`,
	`internal/identity`,
	`internal/(cluster|narrow|source/.*)`,
	`internal/(source|hop|kube|signin|issuer|errlog)|kubeconfig`,
	`broker|internal/recipe`,
	`.*`,
}

type goPackage struct{ imports, deps, files []string }

func listPackages(t *testing.T) map[string]goPackage {
	const format = `{{.ImportPath}};{{join .Imports " "}};{{join .Deps " "}};{{range .GoFiles}}{{$.Dir}}/{{.}}|{{end}}`
	packages := map[string]goPackage{}
	for line := range strings.Lines(string(testutil.Must(exec.Command("go", "list", "-f", format, "./...").Output())(t))) {
		parts := strings.Split(strings.TrimSpace(line), ";")
		name, _ := own(parts[0])
		files := strings.FieldsFunc(parts[3], func(r rune) bool { return r == '|' })
		packages[name] = goPackage{imports: strings.Fields(parts[1]), deps: strings.Fields(parts[2]), files: files}
	}
	return packages
}

func own(path string) (name string, ok bool) {
	name, ok = strings.CutPrefix(path, module)
	return strings.TrimPrefix(name, "/"), ok
}

func matches(pattern, text string) bool {
	return regexp.MustCompile(`^(` + pattern + `)$`).MatchString(text)
}

func layerOf(name string) int {
	return slices.IndexFunc(layers, func(pattern string) bool { return matches(pattern, name) })
}

func TestTheArchitecture(t *testing.T) {
	packages := listPackages(t)
	const testOnly = `internal/testutil|.*test`
	for name, p := range packages {
		for _, path := range p.imports {
			imported, ours := own(path)
			if ours && !matches(testOnly, name) && (layerOf(imported) < layerOf(name) || matches(testOnly, imported)) {
				t.Errorf("%s imports %s", name, imported)
			}
			if imported == "internal/fastpath" && name != "cmd/kubemint" {
				t.Errorf("%s imports the fast path", name)
			}
		}
	}

	// The fast path imports the cache key, the store and the broker, so this holds for them too.
	const light = `github.com/(kubemint|agnivade/levenshtein|cenkalti|danieljoos|godbus|gofrs|` +
		`golang-jwt|rogpeppe|shirou|spf13/pflag|zalando).*` +
		`|al.essio.dev/.*|github.com/(ebitengine|go-ole|tklauser|yusufpapurcu)/.*|(vendor/)?golang.org/x/.*|[^.]*|crypto/.*`
	for _, dep := range packages["internal/fastpath"].deps {
		if dep == "net/http" || !matches(light, dep) {
			t.Errorf("the fast path depends on %s", dep)
		}
	}
	for _, dep := range packages["cmd/kubemint"].deps {
		if matches(`github.com/hashicorp/terraform-plugin.*|k8s.io/api/.*`, dep) {
			t.Errorf("kubemint links %s", dep)
		}
	}

	processWide := regexp.MustCompile(`os\.(Chdir|Setenv|Unsetenv|Executable|Exit)\(|signal\.(Notify|Ignore\()|debug\.Set|GOMAXPROCS`)
	for name, p := range packages {
		for _, file := range p.files {
			found := processWide.Find(testutil.Must(os.ReadFile(file))(t))
			if found != nil && (layerOf(name) > 1 || name == "") && !matches(testOnly, name) {
				t.Errorf("%s is no front end, and has %s", file, found)
			}
		}
	}
}
