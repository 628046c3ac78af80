package yamlutil_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/kubemint/kubemint/internal/base/yamlutil"
	"github.com/kubemint/kubemint/internal/testutil"
)

func TestADocumentMeansWhatItDoesToKubectl(t *testing.T) {
	for _, text := range []string{
		"a: [yes, no, on, 'on', y, true, ~, 1, 0x10, 1.5, 1e3, 2024-01-02, '1', abc, <tag>]",
		"base: &b {x: 1, z: 2}\nmore: &m {x: 3, w: 4}\none: {<<: *b, z: 5}\ntwo: {<<: [*b, *m]}\nsame: *b",
		"a: {b: 1, b: 2, 3: c}\ntext: |\n  two\n  lines\n",
		`{"b": "\u00e9", "a": [9007199254740993]}`,
	} {
		documents := testutil.Must(yamlutil.Read(text, 1<<20))(t)
		if want := testutil.Must(yaml.YAMLToJSON([]byte(text)))(t); len(documents) != 1 || string(documents[0].JSON) != string(want) {
			t.Errorf("%s\ngot  %s\nwant %s", text, documents[0].JSON, want)
		}
	}
}

func TestEachLimitIsNamedBeforeItCostsMemory(t *testing.T) {
	laughs := "l0: &l0 []\n"
	for i := range 30 {
		laughs += fmt.Sprintf("l%d: &l%[1]d [*l%d, *l%[2]d]\n", i+1, i)
	}
	for text, want := range map[string]string{
		"a: &a " + strings.Repeat("x", 100<<10) + "\nb: [" + strings.Repeat("*a,", 10000) + "]": "larger than 16 MiB",
		laughs:    "larger than 16 MiB",
		"&a [*a]": "200 levels",
		strings.Repeat("[", 9000) + strings.Repeat("]", 9000):         "200 levels",
		"a: " + strings.Repeat("[", 9000) + strings.Repeat("]", 9000): "200 levels",
		strings.Repeat("- ", 9000) + "a":                              "200 levels",
	} {
		var read, checked error
		used := testutil.Allocated(func() {
			_, read = yamlutil.Read(text, 16<<20)
			checked = yamlutil.Check(text, 16<<20)
		})
		testutil.Fails(t, read, 1, want)
		testutil.Fails(t, checked, 1, want)
		if used > 64<<20 {
			t.Errorf("%.20q took %d bytes", text, used)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add("%YAML 1.2\n---\na: &a {b: [1, yes]}\nc: {<<: *a}\n---\n{}")
	f.Fuzz(func(t *testing.T, text string) {
		documents, _ := yamlutil.Read(text, 1<<20)
		for _, document := range documents {
			if !json.Valid(document.JSON) {
				t.Errorf("got %s", document.JSON)
			}
		}
	})
}
