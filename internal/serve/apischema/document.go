package apischema

import (
	"bytes"
	"compress/gzip"
	_ "embed" // for the built-in document
	"encoding/json"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/serve/discovery"
)

// `make openapi` derives this file from the lab's API server.
//
//go:embed builtin.json.gz
var embedded []byte

// A Document is the structure of the built-in kinds, in the form of /openapi/v2. It has
// only the fields that decide a kubernetes_manifest's type, and the paths that create objects.
type Document struct {
	Swagger string `json:"swagger"`
	Info    struct {
		Title   string `json:"title"`
		Version string `json:"version"`
	} `json:"info"`
	Paths       map[string]pathItem    `json:"paths"`
	Definitions map[string]*definition `json:"definitions"`
}

type pathItem struct {
	Post struct {
		Kind metav1.GroupVersionKind `json:"x-kubernetes-group-version-kind"`
	} `json:"post"`
}

type definition struct {
	Ref                  string                    `json:"$ref,omitempty"`
	Type                 string                    `json:"type,omitempty"`
	Format               string                    `json:"format,omitempty"`
	Items                *definition               `json:"items,omitempty"`
	Properties           map[string]*definition    `json:"properties,omitempty"`
	AdditionalProperties *definition               `json:"additionalProperties,omitempty"`
	Kinds                []metav1.GroupVersionKind `json:"x-kubernetes-group-version-kind,omitempty"`
	PreserveUnknown      bool                      `json:"x-kubernetes-preserve-unknown-fields,omitempty"`
	IntOrString          bool                      `json:"x-kubernetes-int-or-string,omitempty"`
}

// Embedded returns the document that this program was built with.
func Embedded() (*Document, error) { return Unpack(embedded) }

// Parse reduces a cluster's /openapi/v2 to a Document.
func Parse(data []byte) (*Document, error) {
	var whole struct {
		Document
		Definitions map[string]json.RawMessage `json:"definitions"`
	}
	err := json.Unmarshal(data, &whole)
	if err != nil {
		return nil, errNotOpenAPI()
	}
	document := whole.Document
	document.Definitions = map[string]*definition{}
	defined := map[metav1.GroupVersionKind]bool{}
	for name, raw := range whole.Definitions {
		if !isBuiltIn(name) {
			continue
		}
		parsed := &definition{}
		if json.Unmarshal(raw, parsed) != nil {
			return nil, errNotOpenAPI()
		}
		document.Definitions[name] = parsed
		for _, kind := range parsed.Kinds {
			defined[kind] = true
		}
	}
	maps.DeleteFunc(document.Paths, func(name string, item pathItem) bool {
		return !defined[item.Post.Kind] || strings.Contains(name, "{name}")
	})
	if len(document.Paths) == 0 {
		return nil, errNotOpenAPI()
	}
	return &document, nil
}

func errNotOpenAPI() error {
	return diagnose.Usage("it is not the OpenAPI v2 document of a Kubernetes cluster, in JSON").
		Fix("Save one with `kubectl get --raw /openapi/v2`, and pass the file's text.")
}

func isBuiltIn(name string) bool {
	prefixes := []string{"io.k8s.api.", "io.k8s.apimachinery.", "io.k8s.apiextensions-apiserver.", "io.k8s.kube-aggregator."}
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// Kinds returns the kinds that can be created.
func (d *Document) Kinds() discovery.Kinds {
	var kinds discovery.Kinds
	for _, name := range slices.Sorted(maps.Keys(d.Paths)) {
		kinds = append(kinds, discovery.Kind{
			GroupVersionKind: schema.GroupVersionKind(d.Paths[name].Post.Kind),
			Plural:           path.Base(name),
			Namespaced:       strings.Contains(name, "{namespace}"),
		})
	}
	return kinds
}

// Pack returns d compressed, in about 20 KB.
func (d *Document) Pack() []byte {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_ = json.NewEncoder(writer).Encode(d) // plain structs always encode, and a buffer takes every write
	_ = writer.Close()
	return packed.Bytes()
}

// Unpack undoes Pack.
func Unpack(packed []byte) (*Document, error) {
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(reader)
	if err != nil {
		return nil, err
	}
	return Parse(data)
}
