package endpoint

import (
	"net"
	"net/http"
	"strings"
	"sync"

	"github.com/kubemint/kubemint/internal/base/environ"
)

// Options say what an endpoint serves.
type Options struct {
	// Applying says that the endpoint serves only an apply, in which the providers refresh nothing.
	Applying bool
	// OnlyHelm says that every client is the helm provider, whatever it calls itself.
	OnlyHelm bool
	// Env, if set, is the clients' environment, in whose home folder they cache discovery.
	Env environ.Environment
	// OnFailure, if set, is told of the failures that a client may not print.
	OnFailure func(error)
}

// A Router is an endpoint without its listener. It hands each request to the guard for its client.
type Router struct {
	options          Options
	helm             *helmGuard
	toHelm, toOthers http.Handler

	mu sync.Mutex
	// ofHelm has the helm provider's open connections, by their address. A process keeps at least one open between
	// its requests, so this shows where a plan ends and its apply begins, although an endpoint may outlive both.
	ofHelm map[string]bool
}

// NewRouter returns a router in front of next, which is a Chain or a view of one.
func NewRouter(next http.RoundTripper, options Options) *Router {
	helm := newHelmGuard(next, options)
	others := newKubectlGuard(helm.watchOthers(next), options)
	return &Router{options: options, helm: helm, toHelm: forward(helm), toOthers: forward(others), ofHelm: map[string]bool{}}
}

func (r *Router) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	if r.isHelm(req) {
		r.toHelm.ServeHTTP(w, req)
		return
	}
	r.toOthers.ServeHTTP(w, req)
}

// isHelm also knows helm's requests for a chart's objects. They name no client, but share their connections with those that do.
func (r *Router) isHelm(req *http.Request) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.options.OnlyHelm || HelmProvider.Sent(req) || strings.HasPrefix(req.URL.Query().Get("fieldManager"), string(HelmProvider)) {
		r.ofHelm[req.RemoteAddr] = true
	}
	return r.ofHelm[req.RemoteAddr]
}

// Disconnected tells r that the connection from a client's address has closed.
func (r *Router) Disconnected(address string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.ofHelm[address] {
		return
	}
	delete(r.ofHelm, address)
	if len(r.ofHelm) == 0 {
		r.helm.forget()
	}
}

func (r *Router) connectionChanged(conn net.Conn, state http.ConnState) {
	if state == http.StateClosed || state == http.StateHijacked {
		r.Disconnected(conn.RemoteAddr().String())
	}
}

// Err returns a failure that a client may have passed over in silence. A run that has one must not succeed.
func (r *Router) Err() error { return r.helm.ignored.first() }
