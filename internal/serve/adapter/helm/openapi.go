package helm

import (
	"encoding/json"
	"io"
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A patchDocument is all that the helm provider reads of one group version's OpenAPI v3 document. It parses that
// again for each object of a chart, and only to learn whether the server validates fields, which a PATCH's parameters show.
type patchDocument struct {
	OpenAPI string              `json:"openapi"`
	Paths   map[string]pathItem `json:"paths"`
}

// A pathItem has the operations on one path.
type pathItem struct {
	Patch *patchOperation `json:"patch,omitempty"`
}

// A patchOperation is one verb on one kind.
type patchOperation struct {
	Kind       *metav1.GroupVersionKind `json:"x-kubernetes-group-version-kind,omitempty"`
	Parameters []parameter              `json:"parameters,omitempty"`
}

// A parameter is one that an operation takes.
type parameter struct {
	Name string `json:"name"`
	In   string `json:"in"`
}

func onlyPatches(whole io.Reader) ([]byte, error) {
	var document patchDocument
	err := json.NewDecoder(whole).Decode(&document)
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(document.Paths, func(_ string, item pathItem) bool { return item.Patch == nil })
	return json.Marshal(document)
}
