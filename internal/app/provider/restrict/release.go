package restrict

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/kubemint/kubemint/internal/serve/proxy"
)

// releasesFields reports whether req is a server-side apply that sets no value, and so only removes the fields that its
// manager owns. That is how kubernetes_config_map_v1_data, kubernetes_labels and their like are destroyed.
func releasesFields(req proxy.Request) bool {
	if !strings.HasPrefix(req.Header.Get("Content-Type"), "application/apply-patch") {
		return false
	}
	var patch any
	if json.Unmarshal(req.ReadBody(), &patch) != nil {
		return false
	}
	values, empty := countLeaves("", patch)
	// With names alone, it would create an object such as a namespace.
	return values == 0 && empty > 0
}

// countLeaves counts the values in decoded JSON, and the nulls and empty collections. What names an object or a container is neither.
func countLeaves(field string, node any) (values, empty int) {
	add := func(field string, child any) {
		v, e := countLeaves(field, child)
		values, empty = values+v, empty+e
	}
	switch node := node.(type) {
	case map[string]any:
		for field, child := range node {
			add(field, child)
		}
		if len(node) == 0 {
			empty++
		}
	case []any:
		for _, child := range node {
			add("", child)
		}
		if len(node) == 0 {
			empty++
		}
	case nil:
		empty++
	default:
		if !slices.Contains([]string{"apiVersion", "kind", "name", "namespace"}, field) {
			values++
		}
	}
	return values, empty
}
