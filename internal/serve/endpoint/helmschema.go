package endpoint

import (
	"encoding/json"
	"io"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// patchParameters reduces one group version's OpenAPI v3 document for the helm provider. That parses it again for
// each object of a chart, and only to learn whether the server validates fields, which a PATCH's parameters show.
func patchParameters(whole io.Reader) ([]byte, error) {
	type parameter struct {
		Ref  string `json:"$ref,omitempty"`
		Name string `json:"name,omitempty"`
		In   string `json:"in,omitempty"`
	}
	type operation struct {
		Kind       *metav1.GroupVersionKind `json:"x-kubernetes-group-version-kind,omitempty"`
		Parameters []parameter              `json:"parameters,omitempty"`
	}
	var document struct {
		OpenAPI string          `json:"openapi"`
		Info    json.RawMessage `json:"info,omitempty"`
		Paths   map[string]struct {
			Patch *operation `json:"patch,omitempty"`
		} `json:"paths"`
	}
	err := json.NewDecoder(whole).Decode(&document)
	if err != nil {
		return nil, err
	}
	for path, item := range document.Paths {
		if item.Patch == nil {
			delete(document.Paths, path)
		}
	}
	return json.Marshal(document)
}
