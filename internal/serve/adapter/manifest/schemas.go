package manifest

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
	"time"

	"github.com/kubemint/kubemint/internal/serve/apischema"
	"github.com/kubemint/kubemint/internal/serve/proxy"
)

// crdsTimeout is well within the 30 s after which the provider gives up on the OpenAPI document.
const crdsTimeout = 15 * time.Second

// Schemas are a cluster's OpenAPI document and CRDs, reduced to the types of their kinds.
type Schemas struct {
	openAPI []byte
	err     error       // why openAPI is nil
	crds    *proxy.List // nil if they could not be listed in time
}

// Prefetch starts to fetch the schemas, and returns a function that waits for them.
func Prefetch(ctx context.Context, next proxy.Handler) func() Schemas {
	fetch := sync.OnceValue(func() Schemas { return fetchSchemas(next, proxy.NewGet(ctx, "/"), true) })
	go fetch()
	return fetch
}

// Preload has next cache the schemas for a later request. That request checks a cached list of CRDs, so Preload does not.
func Preload(ctx context.Context, next proxy.Handler) {
	fetchSchemas(next, proxy.NewGet(ctx, "/"), false)
}

// InstalledCRDs returns the cluster's CRDs, reduced to the types of their kinds.
func InstalledCRDs(ctx context.Context, next proxy.Handler) ([]json.RawMessage, error) {
	ctx, cancel := context.WithTimeout(ctx, crdsTimeout)
	defer cancel()
	list, err := filteredCRDs(next, proxy.NewGet(ctx, "/"), true)
	return list.Items, err
}

// BuiltIn returns the cluster's built-in kinds.
func BuiltIn(ctx context.Context, next proxy.Handler) (*apischema.Document, error) {
	document, err := filteredOpenAPI(next, proxy.NewGet(ctx, "/"))
	if err != nil {
		return nil, err
	}
	return apischema.Parse(document)
}

// fetchSchemas takes a cached list of CRDs as it is, unless check is set.
func fetchSchemas(next proxy.Handler, req proxy.Request, check bool) (s Schemas) {
	var listing sync.WaitGroup
	listing.Go(func() {
		ctx, cancel := context.WithTimeout(req.Context(), crdsTimeout)
		defer cancel()
		if crds, err := filteredCRDs(next, req.WithContext(ctx), check); err == nil {
			s.crds = &crds
		}
	})
	openAPI, err := filteredOpenAPI(next, req)
	listing.Wait()
	s.openAPI, s.err = openAPI, err
	return s
}

func filteredOpenAPI(next proxy.Handler, req proxy.Request) ([]byte, error) {
	ask := req.Get(proxy.OpenAPIPath)
	ask.Filter = proxy.Filter{Name: "types", Apply: apischema.FilterOpenAPI}
	return proxy.FetchRaw(next, ask)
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

// matchesCluster checks a cached list against the CRDs' metadata, since a list has no ETag.
func matchesCluster(next proxy.Handler, req proxy.Request, list []byte) bool {
	ask := req.Get(crdsPath).AsOptional()
	ask.Header.Set("Accept", "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json")
	live, err := proxy.Fetch[crdIndex](next, ask)
	var cached crdIndex
	return err == nil && json.Unmarshal(list, &cached) == nil && slices.Equal(cached.Items, live.Items)
}

func filteredCRDs(next proxy.Handler, req proxy.Request, check bool) (proxy.List, error) {
	isCurrent := func(list []byte) bool { return !check || matchesCluster(next, req, list) }
	ask := req.Get(crdsPath).AsOptional()
	ask.Filter = proxy.Filter{Name: "types", Apply: apischema.FilterCRDs, IsCurrent: isCurrent}
	return proxy.Fetch[proxy.List](next, ask)
}
