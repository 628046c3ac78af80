// Package apischema has the schemas of the kinds that a cluster serves, or will serve:
// the built-in ones from an OpenAPI document, and custom ones from their CRDs.
package apischema

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/yamlutil"
	"github.com/kubemint/kubemint/internal/serve/discovery"
)

// CRDVersion is the only version of CustomResourceDefinition that clusters still accept.
const CRDVersion = "apiextensions.k8s.io/v1"

const crdKind = "CustomResourceDefinition"

// maxAliased is how much the YAML aliases in one text may add to it.
const maxAliased = 16 << 20

// A CRD is a CustomResourceDefinition that the user has named.
type CRD struct {
	Name  string
	JSON  json.RawMessage
	Kinds discovery.Kinds // one for each served version
	// Chart is set if the CRD was rendered from that chart's crds/ folder.
	Chart string
}

// CRDs holds each CRD once.
type CRDs []CRD

// Kinds returns the kinds that all the CRDs serve.
func (crds CRDs) Kinds() discovery.Kinds {
	var kinds discovery.Kinds
	for _, crd := range crds {
		kinds = append(kinds, crd.Kinds...)
	}
	return kinds
}

// Add returns crds with those in text, which is a stream of YAML or JSON documents. Objects of other kinds are skipped.
// The text may hold Secrets too, so errors give a position and never quote it.
func (crds CRDs) Add(text string) (CRDs, error) {
	documents, err := yamlutil.Read(text, maxAliased)
	if errors.Is(err, yamlutil.ErrLimit) {
		return nil, diagnose.Usage("%w", err).Fix("Pass only the CRDs, written out plainly.")
	}
	if err != nil {
		return nil, diagnose.Usage("%w", err).Fix("Pass the manifests as they are installed. A chart's templates must be rendered first.")
	}
	sources := sourcesIn(text)
	for _, document := range documents {
		known := len(crds)
		crds, err = crds.addDocument(document.JSON, metav1.TypeMeta{})
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", document.Line, err)
		}
		for i := known; i < len(crds); i++ {
			crds[i].Chart = chartAt(sources, document.Line)
		}
	}
	return crds, nil
}

// addDocument is told the type of the list that holds the document, since the items of a typed list need not repeat it.
func (crds CRDs) addDocument(document json.RawMessage, list metav1.TypeMeta) (CRDs, error) {
	var object struct {
		metav1.TypeMeta
		Items []json.RawMessage
	}
	var err error
	if bytes.HasPrefix(document, []byte("[")) {
		err = json.Unmarshal(document, &object.Items)
	} else {
		err = json.Unmarshal(document, &object)
	}
	if err != nil {
		return nil, diagnose.Usage("it is not a Kubernetes object").Fix(`Pass a file's text and not its path: file("crds.yaml").`)
	}
	if object.Kind == "" && list.Kind == crdKind+"List" {
		object.APIVersion, object.Kind = list.APIVersion, crdKind
	}
	if object.Kind == crdKind {
		if object.APIVersion != CRDVersion {
			return nil, diagnose.Usage("the CRD's apiVersion is not %s", CRDVersion).Fix("Kubernetes has accepted no other since 1.22.")
		}
		return crds.addCRD(document)
	}
	for _, item := range object.Items {
		crds, err = crds.addDocument(item, object.TypeMeta)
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
	if spec.Scope != "Namespaced" && spec.Scope != "Cluster" {
		return CRD{}, diagnose.Usage("the scope of the CRD %s must be Namespaced or Cluster, with a capital letter", crd.Name)
	}
	for _, version := range spec.Versions {
		if !version.Served {
			continue
		}
		if version.Name == "" || version.Schema.OpenAPIV3Schema == nil {
			return CRD{}, diagnose.Usage("each version of the CRD %s needs a name and schema.openAPIV3Schema", crd.Name)
		}
		crd.Kinds = append(crd.Kinds, discovery.Kind{
			GroupVersionKind: schema.GroupVersionKind{Group: spec.Group, Version: version.Name, Kind: spec.Names.Kind},
			Plural:           spec.Names.Plural,
			Namespaced:       spec.Scope == "Namespaced",
		})
	}
	return crd, nil
}
