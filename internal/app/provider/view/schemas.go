package view

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/kubemint/kubemint/internal/app/provider/apischema"
	"github.com/kubemint/kubemint/internal/serve/endpoint"
)

// crdsTimeout is well within the 30 s after which the provider gives up on the OpenAPI document.
const crdsTimeout = 15 * time.Second

// Schemas are a cluster's OpenAPI document and CRDs, cut down to the types of their kinds.
type Schemas struct {
	openAPI []byte
	err     error          // why openAPI is nil
	crds    *endpoint.List // nil if they could not be listed in time
}

// Prefetch starts to fetch the schemas, and returns a function that waits for them.
func Prefetch(ctx context.Context, next http.RoundTripper) func() Schemas {
	fetch := sync.OnceValue(func() Schemas { return fetchSchemas(next, ownRequest(ctx), true) })
	go fetch()
	return fetch
}

// Preload has next keep the schemas for a later request. That request checks a kept list of CRDs, so Preload does not.
func Preload(ctx context.Context, next http.RoundTripper) {
	fetchSchemas(next, ownRequest(ctx), false)
}

// InstalledCRDs returns the cluster's CRDs, cut down to the types of their kinds.
func InstalledCRDs(ctx context.Context, next http.RoundTripper) ([]json.RawMessage, error) {
	ctx, cancel := context.WithTimeout(ctx, crdsTimeout)
	defer cancel()
	list, err := cutCRDs(next, ownRequest(ctx), true)
	return list.Items, err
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

// fetchSchemas takes a kept list of CRDs as it is, unless check is set.
func fetchSchemas(next http.RoundTripper, req *http.Request, check bool) (s Schemas) {
	var listing sync.WaitGroup
	listing.Go(func() {
		ctx, cancel := context.WithTimeout(req.Context(), crdsTimeout)
		defer cancel()
		if crds, err := cutCRDs(next, req.WithContext(ctx), check); err == nil {
			s.crds = &crds
		}
	})
	openAPI, err := cutOpenAPI(next, req)
	listing.Wait()
	s.openAPI, s.err = openAPI, err
	return s
}

func cutOpenAPI(next http.RoundTripper, req *http.Request) ([]byte, error) {
	ask := endpoint.WithCut(endpoint.Ask(req, endpoint.OpenAPIPath), endpoint.Cut{Name: "types", Apply: apischema.CutOpenAPI})
	return endpoint.FetchRaw(next, ask)
}

// A crdIndex changes whenever the spec of any CRD does.
type crdIndex struct {
	Items []struct {
		Metadata struct {
			UID        string
			Generation int64
		}
	}
}

// matchesCluster checks a kept list against the CRDs' metadata, since a list has no ETag.
func matchesCluster(next http.RoundTripper, req *http.Request, list []byte) bool {
	ask := endpoint.Optional(endpoint.Ask(req, crdsPath))
	ask.Header.Set("Accept", "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json")
	live, err := endpoint.Fetch[crdIndex](next, ask)
	var kept crdIndex
	return err == nil && json.Unmarshal(list, &kept) == nil && slices.Equal(kept.Items, live.Items)
}

func cutCRDs(next http.RoundTripper, req *http.Request, check bool) (endpoint.List, error) {
	isCurrent := func(list []byte) bool { return !check || matchesCluster(next, req, list) }
	cut := endpoint.Cut{Name: "types", Apply: apischema.CutCRDs, IsCurrent: isCurrent}
	return endpoint.Fetch[endpoint.List](next, endpoint.WithCut(endpoint.Optional(endpoint.Ask(req, crdsPath)), cut))
}
