//go:build !race

package sweep

import (
	"net/http"

	"github.com/kubemint/kubemint/internal/serve/adapter/helm"
	"github.com/kubemint/kubemint/internal/serve/adapter/manifest"
	"github.com/kubemint/kubemint/internal/serve/endpoint"
	"github.com/kubemint/kubemint/internal/serve/proxy"
)

// served is an endpoint without its listener.
type served struct {
	http.Handler
	disconnect func(address string)
	err        func() error
	close      func()
}

func serveEndpoint(g *gateway, applying bool) *served {
	upstream := proxy.New(proxy.Config{Transport: g, Wait: wait})
	to := endpoint.Upstreams{Default: upstream, Manifest: &manifest.Adapter{Next: upstream}}
	router := endpoint.NewRouter(to, endpoint.Options{Options: helm.Options{Applying: applying}})
	return &served{Handler: router, disconnect: router.Disconnected, err: router.Err, close: router.Close}
}
