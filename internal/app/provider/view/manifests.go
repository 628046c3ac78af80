package view

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/kubemint/kubemint/internal/app/provider/apischema"
	"github.com/kubemint/kubemint/internal/base/text"
	"github.com/kubemint/kubemint/internal/cluster/kube"
	"github.com/kubemint/kubemint/internal/serve/endpoint"
)

const (
	crdsPath = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
	// crdsTimeout is well within the 30 s after which the provider gives up on the OpenAPI document.
	crdsTimeout = 15 * time.Second
)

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

// Warm fetches both documents, so that the provider's own requests only have to check them.
func Warm(ctx context.Context, next http.RoundTripper) {
	var fetches sync.WaitGroup
	fetches.Go(func() { _, _ = cutCRDs(next, ownRequest(ctx)) })
	fetches.Go(func() { _, _ = cutOpenAPI(next, ownRequest(ctx)) })
	fetches.Wait()
}

// BuiltIn returns the cluster's built-in kinds.
func BuiltIn(ctx context.Context, next http.RoundTripper) (*apischema.Document, error) {
	document, err := cutOpenAPI(next, ownRequest(ctx))
	if err != nil {
		return nil, err
	}
	return apischema.Parse(document)
}

func ownRequest(ctx context.Context) *http.Request {
	req, _ := http.NewRequestWithContext(ctx, http.MethodGet, "/", nil) // the URL is valid
	return req
}

func cutOpenAPI(next http.RoundTripper, req *http.Request) (json.RawMessage, error) {
	ask := endpoint.WithCut(endpoint.Ask(req, endpoint.OpenAPIPath), endpoint.Cut{Name: "types", Apply: apischema.CutOpenAPI})
	return endpoint.FetchRaw(next, ask)
}

// cutCRDs lists the CRDs' metadata first, since a list has no ETag to say whether the kept one still holds.
func cutCRDs(next http.RoundTripper, req *http.Request) (endpoint.List, error) {
	ask := endpoint.Optional(endpoint.Ask(req, crdsPath))
	ask.Header.Set("Accept", "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json")
	index, err := endpoint.Fetch[struct {
		Items []struct {
			Metadata struct {
				UID        string
				Generation json.Number
			}
		}
	}](next, ask)
	if err != nil {
		return endpoint.List{}, err
	}
	var versions []string
	for _, crd := range index.Items {
		versions = append(versions, crd.Metadata.UID, crd.Metadata.Generation.String())
	}
	cut := endpoint.Cut{Name: "types", Apply: apischema.CutCRDs, Version: text.Digest(versions...)}
	return endpoint.Fetch[endpoint.List](next, endpoint.WithCut(endpoint.Ask(req, crdsPath), cut))
}

func (m *Manifests) document(req *http.Request) (*http.Response, error) {
	var crds endpoint.List
	var crdsErr error
	var listing sync.WaitGroup
	listing.Go(func() {
		ctx, cancel := context.WithTimeout(req.Context(), crdsTimeout)
		defer cancel()
		crds, crdsErr = cutCRDs(m.Next, req.WithContext(ctx))
	})
	live, err := cutOpenAPI(m.Next, req)
	listing.Wait()
	if err != nil {
		return nil, err
	}
	m.mu.Lock()
	m.documents++
	if m.documents == 1 && crdsErr == nil {
		m.ready = &crds
	}
	m.mu.Unlock()
	// Without the list, as for a tenant, the document keeps the custom kinds and the provider finds them there.
	document, err := apischema.Definitions(live, crds.Items, m.Planned)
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
