package wiring_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/kubemint/kubemint/internal/app/wiring"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/testutil"
)

// A line of a test's configuration ends in a mark for each reader that must report it, as in `check,tofu11: some words`.
var mark = regexp.MustCompile(`# ([a-z0-9,]+): ([^#"]+)`)

func TestEachMarkedLineIsFoundAndNoOther(t *testing.T) {
	for _, path := range testutil.Must(filepath.Glob("testdata/*.txtar"))(t) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			archive, dir := testutil.Must(txtar.ParseFile(path))(t), t.TempDir()
			testutil.Check(t, txtar.Write(archive, dir))
			testutil.Check(t, os.CopyFS(filepath.Join(dir, "modules"), os.DirFS("../../../modules")))
			root := testutil.Must(wiring.Load(environ.Environment{Dir: dir}, true))(t)
			for reader, findings := range map[string][]wiring.Finding{
				"check":     root.Check(),
				"terraform": root.Refusals(wiring.Engine{Version: "1.11.4"}),
				"tofu11":    root.Refusals(wiring.Engine{OpenTofu: true, Version: "1.11.5"}),
				"tofu12":    root.Refusals(wiring.Engine{OpenTofu: true, Version: "1.12.6"}),
			} {
				missing := marks(archive, reader)
				for _, f := range findings {
					place := fmt.Sprintf("%s:%d", filepath.ToSlash(f.File), f.Line)
					if words, marked := marks(archive, reader)[place]; !marked || !strings.Contains(f.Problem+f.Remedy, words) {
						t.Errorf("%s reports %s: %s %s", reader, place, f.Problem, f.Remedy)
					}
					delete(missing, place)
				}
				for place, words := range missing {
					t.Errorf("%s misses %s: %s", reader, place, words)
				}
			}
		})
	}
}

// marks returns the words that a reader must say, by FILE:LINE.
func marks(archive *txtar.Archive, reader string) map[string]string {
	words := map[string]string{}
	for _, file := range archive.Files {
		for i, line := range strings.Split(string(file.Data), "\n") {
			for _, m := range mark.FindAllStringSubmatch(line, -1) {
				if m[1] == "all" || strings.Contains(m[1], reader) {
					words[fmt.Sprintf("%s:%d", file.Name, i+1)] = strings.TrimSpace(m[2])
				}
			}
		}
	}
	return words
}

func TestTheExamplesAreSound(t *testing.T) {
	for _, path := range testutil.Must(filepath.Glob("../../../examples/*/main.tf"))(t) {
		root := testutil.Must(wiring.Load(environ.Environment{Dir: filepath.Dir(path)}, true))(t)
		for _, f := range append(root.Check(), root.Refusals(wiring.Engine{OpenTofu: true, Version: "1.11.5"})...) {
			t.Errorf("%s: %+v", path, f)
		}
	}
}

func TestBadInputIsRefusedByItsPlaceAndNotQuoted(t *testing.T) {
	doubling := map[string]string{}
	for i := range 20 {
		doubling[strings.Repeat("m/", i)+"main.tf"] = `module "a" { source = "./m" }` + "\n" + `module "b" { source = "./m" }`
	}
	for want, files := range map[string]map[string]string{
		"main.tf:2: ":                        {"main.tf": "provider \"helm\" {\n  token = \"s3cret\n}"},
		"main.tf.json:1: ":                   {"main.tf.json": `{"provider": s3cret}`},
		"main.tf:1: the module calls itself": {"main.tf": `module "a" { source = "./" }`},
		"more than 10000 calls":              doubling,
	} {
		dir := t.TempDir()
		for name, text := range files {
			testutil.WriteFile(t, filepath.Join(dir, name), text)
		}
		_, err := wiring.Load(environ.Environment{Dir: dir}, false)
		testutil.Fails(t, err, 2, want)
		if strings.Contains(err.Error(), "s3cret") {
			t.Errorf("the error quotes the file: %v", err)
		}
	}
}
