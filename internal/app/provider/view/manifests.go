package view

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubemint/kubemint/internal/app/provider/apischema"
	"github.com/kubemint/kubemint/internal/cluster/kube"
	"github.com/kubemint/kubemint/internal/serve/discovery"
	"github.com/kubemint/kubemint/internal/serve/endpoint"
)

const (
	crdsPath = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
	// No cluster has this version of the CRDs. To find a schema, the provider lists every version
	// that discovery shows, in order, and takes the first match. A data source lists only the one that it names.
	schemaVersion     = "v999"
	schemaVersionPath = "/apis/apiextensions.k8s.io/" + schemaVersion + "/customresourcedefinitions"
)

func schemaVersionKind() discovery.Kinds {
	kind := schema.GroupVersionKind{Group: "apiextensions.k8s.io", Version: schemaVersion, Kind: "CustomResourceDefinition"}
	return discovery.Kinds{{GroupVersionKind: kind, Plural: "customresourcedefinitions"}}
}

// Manifests hands kubernetes_manifest the schemas that it types objects by, and no more of them than it reads.
//
// The provider finds a custom kind's schema in the list of all CRDs. A kubernetes_resources data source may
// send the very same request, so only the configuration can show that the list is safe to change.
type Manifests struct {
	Next http.RoundTripper
	CRDs apischema.CRDs
	// ListsCRDs says that a data source may list the CRDs. That list is then the cluster's own, and CRDs has one to itself.
	ListsCRDs bool
	// Planned, if set, holds the built-in kinds as the plan saw them. Were a field
	// added or removed since, kubernetes_manifest would contradict its own plan.
	Planned *apischema.Document
	// Early, if set, gives schemas whose fetch began before the provider asked. That suits a plan, which changes no CRD.
	Early func() Schemas

	// ready is the cut list that the latest document was made with. The provider asks for the list right after the document.
	ready atomic.Pointer[endpoint.List]
}

// isCRDList reports whether req asks for all CRDs at a path, as kubernetes_manifest does to find a kind's schema.
func isCRDList(req *http.Request, path string) bool {
	query := req.URL.Query()
	query.Del("timeout")
	return req.Method == http.MethodGet && req.URL.Path == path && len(query) == 0
}

// isOpenAPI reports whether req asks for the OpenAPI document as JSON. helm and kubectl ask for protobuf.
func isOpenAPI(req *http.Request) bool {
	return req.Method == http.MethodGet && req.URL.Path == endpoint.OpenAPIPath && !strings.Contains(req.Header.Get("Accept"), "protobuf")
}

// RoundTrip passes on every request but those for schemas.
func (m *Manifests) RoundTrip(req *http.Request) (*http.Response, error) {
	switch {
	case !endpoint.ManifestProvider.Sent(req):
	case isOpenAPI(req):
		return m.document(req)
	case isCRDList(req, crdsPath) && !m.ListsCRDs:
		return m.list(req)
	case isCRDList(req, schemaVersionPath):
		return endpoint.JSON(req, withCRDs(noCRDs(), m.CRDs))
	case !m.ListsCRDs || len(m.CRDs) == 0 || !endpoint.IsSchema(req):
	case req.URL.Path == endpoint.GroupsPath:
		return m.groups(req)
	case endpoint.TargetOf(req).GroupVersion() == schemaVersionKind()[0].GroupVersion():
		groupVersion := schemaVersionKind()[0].GroupVersion()
		return endpoint.JSON(req, resourceList(groupVersion.String(), schemaVersionKind().Resources(groupVersion)))
	}
	return m.Next.RoundTrip(req)
}

// groups puts schemaVersion first.
func (m *Manifests) groups(req *http.Request) (*http.Response, error) {
	older := func(list *metav1.APIGroupList) {
		var first metav1.APIGroupList
		schemaVersionKind().AddGroups(&first)
		list.Groups = slices.Concat(first.Groups, list.Groups)
	}
	aggregated := func(list *discovery.Aggregated) {
		var first discovery.Aggregated
		first.Add(schemaVersionKind())
		list.Groups = slices.Concat(first.Groups, list.Groups)
	}
	return amendGroups(m.Next, req, older, aggregated)
}

func (m *Manifests) document(req *http.Request) (*http.Response, error) {
	var fetched Schemas
	if m.Early != nil {
		fetched = m.Early()
	}
	if fetched.openAPI == nil {
		fetched = fetchSchemas(m.Next, req, true)
	}
	if fetched.err != nil {
		return nil, fetched.err
	}
	m.ready.Store(fetched.crds)
	// Without the list, as for a tenant, the document keeps the custom kinds and the provider finds them there.
	document, err := apischema.Definitions(fetched.openAPI, cmp.Or(fetched.crds, &endpoint.List{}).Items, m.Planned)
	if err != nil {
		return nil, err
	}
	return endpoint.Reply(req, http.StatusOK, "application/json", document), nil
}

func (m *Manifests) list(req *http.Request) (*http.Response, error) {
	if ready := m.ready.Swap(nil); ready != nil {
		return endpoint.JSON(req, withCRDs(*ready, m.CRDs))
	}
	list, err := cutCRDs(m.Next, req, true)
	if kube.Code(err) == http.StatusForbidden && kube.Known(err) && !kube.MintFailed(err) {
		list, err = noCRDs(), nil
	}
	if err != nil {
		return nil, err
	}
	return endpoint.JSON(req, withCRDs(list, m.CRDs))
}
