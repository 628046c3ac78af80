package endpoint

import (
	"encoding/json"
	"io"
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A PatchDocument is all that the helm provider reads of one group version's OpenAPI v3 document. It parses that
// again for each object of a chart, and only to learn whether the server validates fields, which a PATCH's parameters show.
type PatchDocument struct {
	OpenAPI string              `json:"openapi"`
	Paths   map[string]PathItem `json:"paths"`
}

// A PathItem has the operations on one path.
type PathItem struct {
	Patch *Operation `json:"patch,omitempty"`
}

// An Operation is one verb on one kind.
type Operation struct {
	Kind       *metav1.GroupVersionKind `json:"x-kubernetes-group-version-kind,omitempty"`
	Parameters []Parameter              `json:"parameters,omitempty"`
}

// A Parameter is one that an operation takes.
type Parameter struct {
	Name string `json:"name"`
	In   string `json:"in"`
}

func cutToPatches(whole io.Reader) ([]byte, error) {
	var document PatchDocument
	err := json.NewDecoder(whole).Decode(&document)
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(document.Paths, func(_ string, item PathItem) bool { return item.Patch == nil })
	return json.Marshal(document)
}
