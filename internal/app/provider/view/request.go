// Package view holds the handlers that decide what Terraform's other providers see
// of a cluster: the cluster itself, a read-only form of it, or a stand-in.
package view

import (
	"net/http"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

const (
	versionPath = "/version"
	groupsPath  = "/apis"
	openAPIPath = "/openapi/v2"
	crdsPath    = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
)

// A target is what a path under /api or /apis names. Parts that the path lacks are empty.
type target struct {
	schema.GroupVersionResource
	namespace, name, subresource string
}

func targetOf(r *http.Request) target {
	parts := strings.Split(strings.Trim(r.URL.Path, "/"), "/")
	next := func() string {
		if len(parts) == 0 {
			return ""
		}
		part := parts[0]
		parts = parts[1:]
		return part
	}
	var t target
	root := next()
	if root != "api" && root != "apis" {
		return t
	}
	if root == "apis" {
		t.Group = next()
	}
	t.Version = next()
	if len(parts) > 2 && parts[0] == "namespaces" {
		t.namespace, parts = parts[1], parts[2:]
	}
	t.Resource, t.name, t.subresource = next(), next(), next()
	return t
}

// isDiscovery reports whether t is the list of one group version's resources.
func (t target) isDiscovery() bool { return t.Version != "" && t.Resource == "" }

// isDryRun leaves out DELETE, for which the server ignores the query if there is a body.
func isDryRun(r *http.Request) bool {
	writes := []string{http.MethodPost, http.MethodPut, http.MethodPatch}
	return slices.Contains(writes, r.Method) && slices.Equal(r.URL.Query()["dryRun"], []string{"All"})
}

// isCRDList reports whether r asks for all CRDs, as kubernetes_manifest does to find a kind's schema.
func isCRDList(r *http.Request) bool {
	query := r.URL.Query()
	query.Del("timeout")
	return r.Method == http.MethodGet && r.URL.Path == crdsPath && len(query) == 0
}

// isOpenAPI reports whether r asks for the OpenAPI document as JSON. helm and kubectl ask for protobuf.
func isOpenAPI(r *http.Request) bool {
	return r.Method == http.MethodGet && r.URL.Path == openAPIPath && !strings.Contains(r.Header.Get("Accept"), "protobuf")
}
