package stack

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/zclconf/go-cty/cty"

	"github.com/kubemint/kubemint/internal/app/wiring"
)

func FuzzSettingStaysOneSetting(f *testing.F) {
	for _, seed := range []string{"", "plain", `${file("/x")}`, "$${a} %{ if x }", "a\"\nother = \"b\\",
		`{"type": "key"}`, `{role = "r"} # note`, `["a"]`, "[1]\nother = 2", `[file("x")]`, "\U0001F600\u0085"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		line, err := setting("key", text)
		if err != nil {
			t.Fatal(err)
		}
		body, problems := wiring.Parse("", []byte(line))
		settings := settingsIn(body)
		if value, has := settings["key"]; !problems.HasErrors() && (len(settings) != 1 || !has || !value.IsKnown()) {
			t.Fatalf("%q became %q", text, line)
		}
		isText := utf8.ValidString(text) && strings.HasPrefix(line, `key = "`)
		if isText && (problems.HasErrors() || !settings["key"].RawEquals(cty.StringVal(text))) {
			t.Errorf("%q became %q: %v", text, line, problems)
		}
	})
}

func TestSettingTellsTextFromMaps(t *testing.T) {
	for text, isText := range map[string]bool{
		`{"type": "service_account"}`: true, `[unclosed`: true, "true": true, `{role_arn = "r"}`: false, `["a"]`: false,
	} {
		line, _ := setting("key", text)
		body, problems := wiring.Parse("", []byte(line))
		if problems.HasErrors() || (settingsIn(body)["key"].Type() == cty.String) != isText {
			t.Errorf("%s became %q: %v", text, line, problems)
		}
	}
	if _, err := setting("a = 1\nb", ""); err == nil {
		t.Error("a key may hold HCL")
	}
}

func FuzzFiles(f *testing.F) {
	for _, seed := range []string{"a = 1", `{"a": null}`, "a = 1/0", "a = b", "a {",
		`terraform { backend "kubernetes" { labels = { a = null, b = [] } } }`,
		"terraform {\nbackend \"kubernetes\" {\nsecret_suffix = \"s\"\nlabels = { a = 1, b = var.x }\n}\n}",
		`{"terraform": {"backend": {"s3": {}}}}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		for _, name := range []string{"x", "x.json"} {
			if vars := (Vars{}); vars.addFile(name, text) == nil {
				if data, err := vars.JSON(); err != nil || !json.Valid(data) {
					t.Errorf("the variables are not JSON: %v", err)
				}
			}
			var b Backend
			block, found := backendIn(name, text)
			if found && b.locate(block.settings, "default", "ns") == nil && b.Location.Suffix == "" {
				t.Error("accepted a backend without a suffix")
			}
		}
	})
}

func TestTheLastOverrideNamesTheBackend(t *testing.T) {
	root, err := os.OpenRoot(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer root.Close()
	cloud := cloudSpec{Organization: "org", Token: `"${x}`}
	cloud.Workspaces.Tags = []string{"a", "b"}
	for _, step := range []struct{ file, text, want string }{
		{".hidden.tf", `terraform { cloud {} }`, "local"},
		{"main.tf.json", `{"terraform": {"backend": {"s3": {}}}}`, "s3"},
		{"backend_override.tf", string(cloud.block()), "cloud"},
		{"z.tf", "terraform {\nbackend \"http\" {}\n}", "cloud"},
		{"override.tofu", "terraform {\nbackend \"gcs\" {}\n}", "gcs"},
	} {
		if err := writeFile(root, step.file, []byte(step.text)); err != nil {
			t.Fatal(err)
		}
		block, err := findBackend(root, ".")
		if err != nil || block.kind != step.want || block.kind == "cloud" && block.settings["token"].AsString() != cloud.Token {
			t.Errorf("after %s: %v, %v", step.file, block, err)
		}
	}
}

func TestATemplateLearnsNothingOfThisMachineAndTellsNoSecret(t *testing.T) {
	t.Setenv("MINE", "mine")
	vars := []byte(`{"values": {"a": "b"}, "password": "hunter2"}`)
	template := []byte(`{{ .Values.a | upper }}|{{ env "MINE" }}|{{ env "THEIRS" }}`)
	got, err := renderMain(template, vars, map[string]string{"THEIRS": "theirs"})
	if err != nil || string(got) != "B||theirs" {
		t.Errorf("got %q, %v", got, err)
	}
	for text, want := range map[string]string{
		`{{ expandenv "$MINE" }}`: "not defined", `{{ range .password }}{{ end }}`: "main.tf.tpl:1:", `{{ fail .password }}`: "main.tf.tpl:1:",
		`{{ range until 17 }}{{ repeat 1048576 "x" }}{{ end }}`: "larger than 16 MiB",
	} {
		_, err := renderMain([]byte(text), vars, nil)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gave %v", text, err)
		}
	}
}

func TestAFileJustOverTheLimitIsRefused(t *testing.T) {
	root, err := os.OpenRoot(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer root.Close()
	if err := writeFile(root, "main.tf", make([]byte, maxFile+1)); err != nil {
		t.Fatal(err)
	}
	_, err = findBackend(root, ".")
	if err == nil || err.Error() != "main.tf is larger than 16 MiB" {
		t.Errorf("got %v", err)
	}
}
