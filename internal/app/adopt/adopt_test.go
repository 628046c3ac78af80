package adopt_test

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/aymanbagabas/go-udiff"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/kubemint/kubemint/internal/app/adopt"
	"github.com/kubemint/kubemint/internal/app/wiring"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/testutil"
)

// In an archive, the files under want/ are those that adopt writes, less the module, and want/report is what it says.
// UPDATE_SCRIPTS=1 rewrites them.
const wanted = "want/"

// stackOf writes an archive's stack, with each file as save returns it.
func stackOf(t *testing.T, archive *txtar.Archive, save func(string) string) environ.Environment {
	env := environ.Environment{Dir: t.TempDir()}
	for _, f := range archive.Files {
		if !strings.HasPrefix(f.Name, wanted) {
			testutil.WriteFile(t, env.Abs(f.Name), save(string(f.Data)))
		}
	}
	return env
}

func unchanged(text string) string { return text }

func outcome(t *testing.T, env environ.Environment) (files []txtar.File) {
	plan := testutil.Must(adopt.Prepare(env))(t)
	testutil.Check(t, plan.Write())
	for _, c := range plan.Changes {
		if !strings.HasPrefix(c.Name, "modules") {
			files = append(files, txtar.File{Name: wanted + c.Name, Data: testutil.Must(os.ReadFile(env.Abs(c.Name)))(t)})
		}
	}
	var report []byte
	for i, f := range slices.Concat(plan.Notes, plan.Left) {
		report = fmt.Appendf(report, "%s:%d: left=%t %s\n  %s\n", filepath.ToSlash(f.File), f.Line, i >= len(plan.Notes), f.Problem, f.Remedy)
	}
	return append(files, txtar.File{Name: wanted + "report", Data: report})
}

func format(files []txtar.File) string { return string(txtar.Format(&txtar.Archive{Files: files})) }

func TestTheWiringsThatPeopleWrite(t *testing.T) {
	for _, path := range testutil.Must(filepath.Glob("testdata/*.txtar"))(t) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			archive := txtar.Parse([]byte(strings.ReplaceAll(string(testutil.Must(os.ReadFile(path))(t)), "\r\n", "\n")))
			env := stackOf(t, archive, unchanged)
			diff := testutil.Must(adopt.Prepare(env))(t).Diff(".")
			got := outcome(t, env)
			if strings.Contains(diff, "[redacted]") {
				t.Errorf("the diff hides what is no secret:\n%s", diff)
			}
			given := slices.DeleteFunc(slices.Clone(archive.Files), func(f txtar.File) bool { return strings.HasPrefix(f.Name, wanted) })
			if os.Getenv("UPDATE_SCRIPTS") != "" {
				archive.Files = slices.Concat(given, got)
				testutil.Check(t, os.WriteFile(path, txtar.Format(archive), 0o644))
			}
			if diff := udiff.Unified("want", "got", format(archive.Files[len(given):]), format(got)); diff != "" {
				t.Error(diff)
			}

			second := testutil.Must(adopt.Prepare(env))(t)
			if len(second.Changes) > 0 {
				t.Errorf("a second run changes:\n%s", second.Diff("."))
			}
			for _, f := range testutil.Must(wiring.Load(env, true))(t).Check() {
				if len(second.Left) == 0 && !strings.Contains(f.Problem, "not renewed") { // which the report has said
					t.Errorf("check finds %+v", f)
				}
			}

			// As Notepad saves it.
			windows := outcome(t, stackOf(t, archive, func(text string) string {
				if strings.HasPrefix(text, "{") || strings.HasPrefix(text, "# Generated") {
					return text
				}
				return "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n")
			}))
			for i, f := range windows {
				text, marked := strings.CutPrefix(string(f.Data), "\uFEFF")
				if strings.ReplaceAll(text, "\r\n", "\n") != string(got[i].Data) || marked && strings.Count(text, "\r\n") != strings.Count(text, "\n") {
					t.Errorf("from Windows, %s is:\n%q", f.Name, text)
				}
			}
		})
	}
}

func contentsOf(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	testutil.Check(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		data, _ := os.ReadFile(path)
		files[path] = string(data)
		return err
	}))
	return files
}

const direct = "provider \"kubernetes\" { config_path = \"a\" }\n"

func TestAFailedWriteLeavesEveryFileAsItWas(t *testing.T) {
	for want, disturb := range map[string]func(env environ.Environment){
		"read-only":   func(env environ.Environment) { testutil.Check(t, os.Chmod(env.Abs("b.tf"), 0o400)) },
		"has changed": func(env environ.Environment) { testutil.WriteFile(t, env.Abs("b.tf"), "# edited\n") },
		"kubemint.tf": func(env environ.Environment) { testutil.WriteFile(t, env.Abs("kubemint.tf"), "# mine\n") },
	} {
		env := environ.Environment{Dir: t.TempDir()}
		testutil.WriteFile(t, env.Abs("a.tf"), direct)
		testutil.WriteFile(t, env.Abs("b.tf"), strings.Replace(direct, "kubernetes", "kubectl", 1))
		plan := testutil.Must(adopt.Prepare(env))(t)
		disturb(env)
		before := contentsOf(t, env.Dir)
		testutil.Fails(t, plan.Write(), 1, want, "Nothing has changed")
		if after := contentsOf(t, env.Dir); !maps.Equal(after, before) {
			t.Errorf("%s: the folder holds %q", want, after)
		}
	}
}

func TestTheDiffShowsNoConstantSecret(t *testing.T) {
	env := environ.Environment{Dir: t.TempDir()}
	testutil.WriteFile(t, env.Abs("main.tf"), `variable "neighbour" { default = "s3cret-neighbour" }
provider "helm" {
 kubernetes {
  password   = base64decode("s3cret-encoded")
  host       = "https://shown.example.com"
  token      = "s3cret-token"
  client_key = <<-PEM
    s3cret-key
  PEM
  exec {
    command = "kubelogin"
    args    = ["--client-secret", "s3cret-argument", "--password=s3cret-option"]
    env     = { API_TOKEN = "s3cret-variable", REGION = "shown-region" }
  }
 }
}`)
	diff := testutil.Must(adopt.Prepare(env))(t).Diff(".")
	if strings.Contains(diff, "s3cret") || !strings.Contains(diff, "shown.example.com") || !strings.Contains(diff, "shown-region") {
		t.Error(diff)
	}
	// Git may ignore main.tf.
	for _, c := range testutil.Must(adopt.Prepare(env))(t).Changes {
		if c.Name != "main.tf" && strings.Contains(string(c.New), "s3cret") {
			t.Errorf("a secret moves to %s", c.Name)
		}
	}
}

func TestAStackThatAnEndpointWouldBreakIsRefused(t *testing.T) {
	requiring := func(constraint string) string { return `terraform { required_version = "` + constraint + `" }` }
	for _, c := range []struct{ file, text, want string }{
		{"versions.tf", requiring(">= 1.3, < 1.10"), "too old"},
		{"versions.tf", requiring("~> 1.9.0"), "too old"},
		{"versions.tf", requiring("~> 0.14"), "too old"},
		{"versions.tf", requiring("1.5.7"), "too old"},
		{"versions.tf", requiring("~> 1.3"), ""},
		{"versions.tf", requiring(">= 0.13, < 2"), ""},
		{"versions.tf", requiring("<= 1.10.0"), ""},
		{".terraform-version", "1.9.8\r\n", "too old"},
		{".terraform-version", "latest", ""},
		{".opentofu-version", "1.10.6", "too old"},
		{"main.tofu", direct, "Terraform reads main.tf in its place"},
	} {
		env := environ.Environment{Dir: t.TempDir()}
		testutil.WriteFile(t, env.Abs("main.tf"), direct)
		testutil.WriteFile(t, env.Abs(c.file), c.text)
		plan := testutil.Must(adopt.Prepare(env))(t)
		if refused := c.want != ""; refused != (len(plan.Changes) == 0) || !strings.Contains(fmt.Sprint(plan.Left), c.want) {
			t.Errorf("%s with %s: %d changes, and %v", c.file, c.text, len(plan.Changes), plan.Left)
		}
	}
}

// Allocation stands in for time. Some stacks have a provider block for each of hundreds of clusters.
func TestWorkIsLinearInTheProviderBlocks(t *testing.T) {
	allocated := func(blocks int) uint64 {
		env := environ.Environment{Dir: t.TempDir()}
		text := `resource "example_cluster" "this" {}`
		for i := range blocks {
			text += fmt.Sprintf(`
provider "kubernetes" {
  alias = "c%d"
  host  = example_cluster.this.hosts[%[1]d]
  token = example_cluster.this.token
}
resource "kubernetes_namespace_v1" "c%[1]d" { provider = kubernetes.c%[1]d }`, i)
		}
		testutil.WriteFile(t, env.Abs("main.tf"), text)
		return testutil.Allocated(func() {
			if plan := testutil.Must(adopt.Prepare(env))(t); len(plan.Left) > 0 || len(plan.Changes) == 0 {
				t.Errorf("adopt leaves %v", plan.Left)
			}
			root := testutil.Must(wiring.Load(env, true))(t)
			adopt.Advise(env, root, root.Check())
		})
	}
	if few, many := allocated(40), allocated(400); many > 15*few {
		t.Errorf("40 blocks take %d bytes, and 400 take %d", few, many)
	}
}
