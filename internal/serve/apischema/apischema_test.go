package apischema

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubemint/kubemint/internal/serve/discovery"
	"github.com/kubemint/kubemint/internal/testutil"
)

const widgetsYAML = `# A comment before the first document.
---
apiVersion: v1
kind: Namespace
metadata: {name: widgets}
---
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
    - {name: v1alpha1, served: false}
    - {name: v1beta1, served: true, schema: {openAPIV3Schema: {type: object}}}
    - {name: v1, served: true, schema: {openAPIV3Schema: {type: object}}}
`

const gearsJSON = `{"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "spec": {"group": "example.com",
"scope": "Cluster", "names": {"kind": "Gear", "plural": "gears"},
"versions": [{"name": "v1", "served": true, "schema": {"openAPIV3Schema": {"description": "TEXT"}}}]}}`

func describe(kinds discovery.Kinds) string {
	var words []string
	for _, kind := range kinds {
		words = append(words, fmt.Sprintf("%s/%s:%t", kind.Version, kind.Plural, kind.Namespaced))
	}
	return strings.Join(words, " ")
}

func TestCRDsAreFoundAsProjectsPublishThem(t *testing.T) {
	hugeGears := strings.Replace(gearsJSON, "TEXT", strings.Repeat("x", 3<<20), 1)
	const widgets, gears = "v1beta1/widgets:true v1/widgets:true", "v1/gears:false"
	for name, test := range map[string]struct{ text, want string }{
		"YAML among other kinds": {widgetsYAML, widgets},
		"from Windows":           {"\ufeff" + strings.ReplaceAll(widgetsYAML, "\n", "\r\n"), widgets},
		"twice the same":         {widgetsYAML + widgetsYAML, widgets},
		"a stream of JSON":       {`{"kind": "Secret"}` + gearsJSON, gears},
		"JSON, then YAML":        {gearsJSON + "\n---\n" + widgetsYAML, gears + " " + widgets},
		"a List":                 {`{"kind": "List", "items": [` + gearsJSON + `]}`, gears},
		"an array":               {`[` + gearsJSON + `]`, gears},
		"megabytes on one line":  {widgetsYAML + "---\n" + hugeGears, widgets + " " + gears},
		"a typed list": {`{"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinitionList", "items": [` +
			strings.Replace(gearsJSON, `"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",`, "", 1) + `]}`, gears},
		"YAML 1.2": {"%YAML 1.2\n---\n" + gearsJSON, gears},
		"indented": {"  " + strings.ReplaceAll(widgetsYAML+"---\n"+gearsJSON, "\n", "\n  "), widgets + " " + gears},
		"nothing":  {"# only a comment\n", ""},
	} {
		crds, err := CRDs{}.Add(test.text)
		if got := describe(crds.Kinds()); err != nil || got != test.want {
			t.Errorf("%s: got %q, %v; want %q", name, got, err, test.want)
		}
	}
}

func TestBadCRDsAreRefusedWithoutBeingQuoted(t *testing.T) {
	for text, want := range map[string]string{
		"crds/hunter2.yaml":                                          "line 1: it is not a Kubernetes object",
		"kind: Secret\n---\na: {{ hunter2 }}: [":                     "the YAML breaks at line 3",
		"kind: A\nspec: hunter2\nkind: B\nspec: b":                   "the key on line 3 is there already, so a --- may be missing",
		strings.Replace(gearsJSON, "Cluster", "namespaced", 1):       "must be Namespaced or Cluster",
		strings.Repeat("[", 9000) + strings.Repeat("]", 9000):        "nested more than 200 levels",
		strings.Replace(gearsJSON, "k8s.io/v1", "k8s.io/v1beta1", 1): "apiVersion is not apiextensions.k8s.io/v1",
		strings.Replace(gearsJSON, "plural", "other", 1):             "needs group, scope",
		strings.Replace(gearsJSON, "openAPIV3Schema", "other", 1):    "gears.example.com needs a name and schema",
		gearsJSON + strings.Replace(gearsJSON, "TEXT", "hunter2", 1): "gears.example.com is given twice",
	} {
		_, err := CRDs{}.Add(text)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAliasesCostNoMoreThanTheirLimit(t *testing.T) {
	aliases := func(n int) string {
		return "a: &a " + strings.Repeat("x", 100<<10) + "\nb: [" + strings.Repeat("*a,", n) + "]"
	}
	var below, above error
	used := testutil.Allocated(func() {
		_, below = CRDs{}.Add(aliases(150))
		_, above = CRDs{}.Add(aliases(10000))
	})
	testutil.Check(t, below)
	testutil.Fails(t, above, 2, "aliases make it larger than 16 MiB")
	if used > 200<<20 {
		t.Errorf("they took %d bytes", used)
	}
}

func TestANewGroupPrefersItsNewestVersion(t *testing.T) {
	crds, _ := CRDs{}.Add(widgetsYAML)
	var list metav1.APIGroupList
	crds.Kinds().AddGroups(&list)
	crds.Kinds().AddGroups(&list)
	if len(list.Groups) != 1 || len(list.Groups[0].Versions) != 2 || list.Groups[0].PreferredVersion.Version != "v1" {
		t.Errorf("got %+v", list.Groups)
	}
}

func TestTheEmbeddedDocumentKnowsTheBuiltInKinds(t *testing.T) {
	document, err := Embedded()
	if err != nil {
		t.Fatal(err)
	}
	for resource, want := range map[schema.GroupVersionResource]string{
		{Group: "apps", Version: "v1", Resource: "deployments"}:                               "v1/deployments:true",
		{Version: "v1", Resource: "namespaces"}:                                               "v1/namespaces:false",
		{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}: "v1/customresourcedefinitions:false",
	} {
		kind, _ := document.Kinds().Find(resource)
		if got := describe(discovery.Kinds{kind}); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	again, err := Unpack(document.Pack())
	if err != nil || !reflect.DeepEqual(again, document) {
		t.Errorf("packing changed the document: %v", err)
	}
}

const clusterDocument = `{"swagger": "2.0", "paths": {
"/api/v1/things": {"post": {"x-kubernetes-group-version-kind": {"version": "v1", "kind": "Thing"}}},
"/api/v1/things/{name}/child": {"post": {"x-kubernetes-group-version-kind": {"version": "v1", "kind": "Thing"}}},
"/apis/example.com/v1/gears": {"post": {"x-kubernetes-group-version-kind": {"group": "example.com", "version": "v1", "kind": "Gear"}}}},
"definitions": {"com.example.v1.Gear": {"additionalProperties": true}, "io.k8s.api.core.v1.Thing": {"description": "PROSE",
"properties": {"description": {"type": "string"}}, "x-kubernetes-group-version-kind": [{"version": "v1", "kind": "Thing"}]}}}`

func TestParseKeepsOnlyTheStructureOfBuiltInKinds(t *testing.T) {
	document, err := Parse([]byte(clusterDocument))
	if err != nil {
		t.Fatal(err)
	}
	text, _ := json.Marshal(document)
	if got := string(text); strings.Contains(got, "PROSE") || strings.Contains(got, "Gear") || !strings.Contains(got, `"description":{`) {
		t.Errorf("got %s", got)
	}
	if got := describe(document.Kinds()); got != "v1/things:false" {
		t.Errorf("got %q", got)
	}
	for _, bad := range []string{"", "swagger.json", "{}", `{"openapi": "3.0.0", "components": {}}`} {
		_, err := Parse([]byte(bad))
		if err == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
}

func TestThePlansKindsReplaceTheBuiltInOnesAndKeepTheRest(t *testing.T) {
	planned, _ := Parse([]byte(clusterDocument))
	merged, err := Definitions([]byte(strings.Replace(clusterDocument, `"properties": {`, `"properties": {"added": {}, `, 1)), nil, planned)
	if got := string(merged); err != nil || strings.Contains(got, "added") || !strings.Contains(got, "com.example.v1.Gear") {
		t.Errorf("got %s, %v", got, err)
	}
}
