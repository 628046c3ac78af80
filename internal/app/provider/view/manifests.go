package view

import (
	"cmp"
	"net/http"
	"strings"
	"sync"

	"github.com/kubemint/kubemint/internal/app/provider/apischema"
	"github.com/kubemint/kubemint/internal/cluster/kube"
	"github.com/kubemint/kubemint/internal/serve/endpoint"
)

const crdsPath = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"

// Manifests hands kubernetes_manifest the schemas that it types objects by, and no more of them than it reads.
//
// Each process of the kubernetes provider fetches the OpenAPI document once, and then lists the CRDs once. A user's data source
// may send the very same request for the list, but only later. So only the endpoint's first list is certain to be safe to cut.
type Manifests struct {
	Next http.RoundTripper
	CRDs apischema.CRDs
	// Planned, if set, holds the built-in kinds as the plan saw them. Were a field
	// added or removed since, kubernetes_manifest would contradict its own plan.
	Planned *apischema.Document
	// Early, if set, gives schemas whose fetch began before the provider asked. That suits a plan, which changes no CRD.
	Early func() Schemas

	mu               sync.Mutex
	documents, lists int            // how many the provider has asked for
	ready            *endpoint.List // the cut list that the first document was made with
}

// isCRDList reports whether req asks for all CRDs, as kubernetes_manifest does to find a kind's schema.
func isCRDList(req *http.Request) bool {
	query := req.URL.Query()
	query.Del("timeout")
	return req.Method == http.MethodGet && req.URL.Path == crdsPath && len(query) == 0
}

// isOpenAPI reports whether req asks for the OpenAPI document as JSON. helm and kubectl ask for protobuf.
func isOpenAPI(req *http.Request) bool {
	return req.Method == http.MethodGet && req.URL.Path == endpoint.OpenAPIPath && !strings.Contains(req.Header.Get("Accept"), "protobuf")
}

// RoundTrip passes on every request but those two.
func (m *Manifests) RoundTrip(req *http.Request) (*http.Response, error) {
	switch {
	case !endpoint.ManifestProvider.Sent(req):
	case isOpenAPI(req):
		return m.document(req)
	case isCRDList(req):
		return m.list(req)
	}
	return m.Next.RoundTrip(req)
}

func (m *Manifests) document(req *http.Request) (*http.Response, error) {
	m.mu.Lock()
	m.documents++
	first := m.documents == 1
	m.mu.Unlock()
	var fetched Schemas
	if first && m.Early != nil {
		fetched = m.Early()
	}
	if fetched.openAPI == nil {
		fetched = fetchSchemas(m.Next, req, matchesCluster)
	}
	if fetched.err != nil {
		return nil, fetched.err
	}
	if first {
		m.mu.Lock()
		m.ready = fetched.crds
		m.mu.Unlock()
	}
	// Without the list, as for a tenant, the document keeps the custom kinds and the provider finds them there.
	document, err := apischema.Definitions(fetched.openAPI, cmp.Or(fetched.crds, &endpoint.List{}).Items, m.Planned)
	if err != nil {
		return nil, err
	}
	return endpoint.Reply(req, http.StatusOK, "application/json", document), nil
}

func (m *Manifests) list(req *http.Request) (*http.Response, error) {
	m.mu.Lock()
	// Version 2 of the provider lists the CRDs again for each object.
	forSchemas := m.lists < m.documents || strings.HasPrefix(req.UserAgent(), string(endpoint.ManifestProvider)+"_v2.")
	if forSchemas {
		m.lists++
	}
	ready := m.ready
	m.ready = nil
	m.mu.Unlock()
	if !forSchemas {
		return m.Next.RoundTrip(req)
	}
	if ready != nil {
		return endpoint.JSON(req, withCRDs(*ready, m.CRDs))
	}
	whole, err := endpoint.Fetch[endpoint.List](m.Next, endpoint.Optional(endpoint.Ask(req, crdsPath)))
	if kube.Code(err) == http.StatusForbidden && !kube.MintFailed(err) {
		whole, err = noCRDs(), nil
	}
	if err != nil {
		return nil, err
	}
	return endpoint.JSON(req, withCRDs(whole, m.CRDs))
}
