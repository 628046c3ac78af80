package apischema

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/kubemint/kubemint/internal/base/diagnose"
)

// CRDVersion is the only version of CustomResourceDefinition that clusters still accept.
const CRDVersion = "apiextensions.k8s.io/v1"

// A CRD is a CustomResourceDefinition that the user has named.
type CRD struct {
	Name  string
	JSON  json.RawMessage
	Kinds Kinds // one for each served version
}

// CRDs holds each CRD once.
type CRDs []CRD

// Kinds returns the kinds that all the CRDs serve.
func (crds CRDs) Kinds() Kinds {
	var kinds Kinds
	for _, crd := range crds {
		kinds = append(kinds, crd.Kinds...)
	}
	return kinds
}

// Add returns crds with those in text, which is a stream of YAML or JSON documents. Objects of other kinds are skipped.
// The text may hold Secrets too, so errors give a position and never quote it.
func (crds CRDs) Add(text string) (CRDs, error) {
	decoder := yaml.NewYAMLOrJSONDecoder(strings.NewReader(strings.TrimPrefix(text, "\ufeff")), 4096)
	for number := 1; ; number++ {
		var document json.RawMessage
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return crds, nil
		}
		if err != nil {
			return nil, diagnose.Usage("document %d is neither YAML nor JSON", number).
				Fix("Pass the manifests as they are installed. A chart's templates must be rendered first.")
		}
		crds, err = crds.addDocument(document)
		if err != nil {
			return nil, fmt.Errorf("document %d: %w", number, err)
		}
	}
}

func (crds CRDs) addDocument(document json.RawMessage) (CRDs, error) {
	var object struct {
		APIVersion, Kind string
		Items            []json.RawMessage
	}
	var err error
	if bytes.HasPrefix(document, []byte("[")) {
		err = json.Unmarshal(document, &object.Items)
	} else if len(document) > 0 {
		err = json.Unmarshal(document, &object)
	}
	if err != nil {
		return nil, diagnose.Usage("it is not a Kubernetes object").Fix(`Pass a file's text and not its path: file("crds.yaml").`)
	}
	if object.Kind == "CustomResourceDefinition" {
		if object.APIVersion != CRDVersion {
			return nil, diagnose.Usage("the CRD's apiVersion is not %s", CRDVersion).Fix("Kubernetes has accepted no other since 1.22.")
		}
		return crds.addCRD(document)
	}
	for _, item := range object.Items {
		crds, err = crds.addDocument(item)
		if err != nil {
			return nil, err
		}
	}
	return crds, nil
}

func (crds CRDs) addCRD(document json.RawMessage) (CRDs, error) {
	crd, err := parseCRD(document)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(crds, func(other CRD) bool { return other.Name == crd.Name })
	if i < 0 {
		return append(crds, crd), nil
	}
	if !bytes.Equal(crds[i].JSON, crd.JSON) {
		return nil, diagnose.Usage("the CRD %s is given twice, with different content", crd.Name).Fix("Keep the one that this apply installs.")
	}
	return crds, nil
}

func parseCRD(document json.RawMessage) (CRD, error) {
	var definition struct {
		Spec struct {
			Group, Scope string
			Names        struct{ Kind, Plural string }
			Versions     []struct {
				Name   string
				Served bool
				Schema struct{ OpenAPIV3Schema *struct{} }
			}
		}
	}
	err := json.Unmarshal(document, &definition)
	spec := definition.Spec
	if err != nil || spec.Group == "" || spec.Scope == "" || spec.Names.Kind == "" || spec.Names.Plural == "" || len(spec.Versions) == 0 {
		return CRD{}, diagnose.Usage("a CRD's spec needs group, scope, names.kind, names.plural and versions").
			Fix("Pass whole CRDs, and no patches to them.")
	}
	crd := CRD{Name: spec.Names.Plural + "." + spec.Group, JSON: document}
	for _, version := range spec.Versions {
		if !version.Served {
			continue
		}
		if version.Name == "" || version.Schema.OpenAPIV3Schema == nil {
			return CRD{}, diagnose.Usage("each version of the CRD %s needs a name and schema.openAPIV3Schema", crd.Name)
		}
		crd.Kinds = append(crd.Kinds, Kind{
			GroupVersionKind: schema.GroupVersionKind{Group: spec.Group, Version: version.Name, Kind: spec.Names.Kind},
			Plural:           spec.Names.Plural,
			Namespaced:       spec.Scope == "Namespaced",
		})
	}
	return crd, nil
}
