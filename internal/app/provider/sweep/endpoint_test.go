//go:build !race

package sweep

import (
	"net/http"

	"github.com/kubemint/kubemint/internal/app/provider/view"
	"github.com/kubemint/kubemint/internal/serve/endpoint"
)

// served is an endpoint without its listener.
type served struct {
	http.Handler
	disconnect func(address string)
	err        func() error
}

func serveEndpoint(g *gateway, applying bool) *served {
	chain := endpoint.New(endpoint.Config{Transport: g, Wait: wait})
	router := endpoint.NewRouter(&view.Manifests{Next: chain}, endpoint.Options{Applying: applying})
	return &served{Handler: router, disconnect: router.Disconnected, err: router.Err}
}
