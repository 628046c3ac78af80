// Package endpoint serves a cluster to other programs, on loopback. A request passes through:
//
//	listener  TLS, and the endpoint's own token
//	router    identifies the client, once
//	adapter   all that kubemint knows about that client: helm, kubectl or manifest
//	proxy     knows no client
package endpoint

import (
	"cmp"
	"net"
	"net/http"
	"strings"
	"sync"

	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/serve/adapter/helm"
	"github.com/kubemint/kubemint/internal/serve/adapter/kubectl"
	"github.com/kubemint/kubemint/internal/serve/proxy"
	"github.com/kubemint/kubemint/internal/serve/stalled"
)

// Options say what an endpoint serves.
type Options struct {
	helm.Options
	// OnlyHelm says that every client is the helm provider, whatever it calls itself.
	OnlyHelm bool
	// Env, if set, is the clients' environment, in whose home folder they cache discovery.
	Env environ.Environment
}

// Upstreams are what each client's requests go to. Any that is nil is Default.
type Upstreams struct {
	Default proxy.Handler
	// Helm and Kubectl get their adapters in front of them. Only the provider has the one for Manifest, so that includes it.
	Helm, Kubectl, Manifest proxy.Handler
}

// A Router is an endpoint without its listener.
type Router struct {
	options Options
	helm    *helm.Adapter

	stalled stalled.Tracker

	toHelm, toHelmCommand, toKubectl, toManifest, toOthers http.Handler

	mu sync.Mutex
	// ofHelm has the helm provider's open connections, by their address. A process keeps at least one open between
	// its requests, so this shows where a plan ends and its apply begins, although an endpoint may outlive both.
	ofHelm map[string]bool
}

// NewRouter puts the adapters in front of their upstreams. The caller closes the router.
func NewRouter(to Upstreams, options Options) *Router {
	r := &Router{options: options, ofHelm: map[string]bool{}}
	tracked := func(upstream proxy.Handler) proxy.Handler {
		if options.Tell == nil {
			return cmp.Or(upstream, to.Default)
		}
		return r.stalled.Track(cmp.Or(upstream, to.Default))
	}
	options.OnReleaseFailed = func() { r.tell(r.stalled.Explain()) }
	r.helm = helm.New(tracked(to.Helm), options.Options)
	r.toHelm = forward(r.helm)
	r.toHelmCommand = forward(proxy.HandlerFunc(r.helm.DoForCommand))
	r.toKubectl = forward(kubectl.New(tracked(to.Kubectl), options.Applying))
	r.toManifest = forward(tracked(to.Manifest))
	r.toOthers = forward(r.helm.WatchOthers(to.Default))
	return r
}

func (r *Router) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	switch {
	case r.isHelm(req):
		r.toHelm.ServeHTTP(w, req)
	case helm.FromCommand(req):
		r.toHelmCommand.ServeHTTP(w, req)
	case kubectl.FromProvider(req):
		r.toKubectl.ServeHTTP(w, req)
	case isManifest(req):
		r.toManifest.ServeHTTP(w, req)
	default:
		r.toOthers.ServeHTTP(w, req)
	}
}

// isHelm also knows helm's requests for a chart's objects. They name no client, but share their connections with those that do.
func (r *Router) isHelm(req *http.Request) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.options.OnlyHelm || helm.FromProvider(req) {
		r.ofHelm[req.RemoteAddr] = true
	}
	return r.ofHelm[req.RemoteAddr]
}

// isManifest also knows the two requests that kubernetes_manifest makes with a client that has no name.
func isManifest(req *http.Request) bool {
	ofClientGo := proxy.Request{Request: req}.IsAnonymous() && req.Header.Get("Accept") == "application/json, */*"
	uri := req.URL.RequestURI()
	return strings.HasPrefix(req.UserAgent(), "terraform-provider-kubernetes") ||
		ofClientGo && (uri == proxy.GroupsPath || uri == proxy.OpenAPIPath+"?timeout=30s")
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
		r.helm.ProcessEnded()
	}
}

func (r *Router) connectionChanged(conn net.Conn, state http.ConnState) {
	if state == http.StateClosed || state == http.StateHijacked {
		r.Disconnected(conn.RemoteAddr().String())
	}
}

// Err returns a failure that a client may have passed over in silence. A run that has one must not succeed.
func (r *Router) Err() error { return r.helm.Err() }

// Explain tells the user what may have made a run fail: an object that it waited for, or a release that helm would not touch.
func (r *Router) Explain() {
	r.tell(r.helm.Obstacles())
	r.tell(r.stalled.Explain())
}

func (r *Router) tell(notes []error) {
	for _, note := range notes {
		if r.options.Tell != nil {
			r.options.Tell(note)
		}
	}
}

// Close ends the adapters' own work.
func (r *Router) Close() { r.helm.Close() }
