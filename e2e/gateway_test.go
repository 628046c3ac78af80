//go:build unix

package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"

	"github.com/kubemint/kubemint/internal/cluster/kube"
)

// A gatewayFunc answers a request to a gateway. It may pass it to the cluster with forward.
type gatewayFunc func(w http.ResponseWriter, r *http.Request, forward http.Handler)

// behind returns the URL of a gateway to c, which has c's certificate. While the API server is down, it cuts connections.
func (c cluster) behind(handle gatewayFunc) string {
	forward := c.forwarder()
	return c.serveTLS(func(w http.ResponseWriter, r *http.Request) {
		// net/http closes a request's body once the answer begins, and a proxy that is still reading it then breaks that answer off.
		if _, _, err := kube.BufferBody(r); err == nil {
			handle(w, r, forward)
		}
	})
}

// forwarder passes requests on to c.
func (c cluster) forwarder() http.Handler {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(c.CA.Certificate))
	forward := httputil.NewSingleHostReverseProxy(must(url.Parse(c.Host()))(c.t))
	forward.Transport = &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, MaxIdleConnsPerHost: 25, DisableCompression: true}
	forward.ErrorHandler = func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }
	forward.ErrorLog = log.New(io.Discard, "", 0)
	return forward
}

// serveTLS returns the URL of a server that has c's certificate.
func (c cluster) serveTLS(handler http.HandlerFunc) string {
	server := httptest.NewUnstartedServer(handler)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{must(c.Admin.TLS())(c.t)}}
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	c.t.Cleanup(server.Close)
	return server.URL
}

// gateway returns the URL of a gateway to c that answers 503 whenever down says so.
func gateway(c cluster, down func(*http.Request) bool) string {
	return c.behind(func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		if down(r) {
			http.Error(w, "no healthy upstream", http.StatusServiceUnavailable)
			return
		}
		forward.ServeHTTP(w, r)
	})
}
