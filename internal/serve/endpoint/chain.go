// Package endpoint carries a client's requests to one API server. The provider, `proxy`,
// `run --proxy` and the Go library all use the one chain of RoundTrippers that New stacks:
//
//	listener  TLS, and the endpoint's own token
//	helm      a failed look-up never reads as a missing release
//	views     the provider's, if there are any
//	schemas   discovery and OpenAPI, fetched once
//	hold      repeats what is safe to repeat; the only loop that waits
//	verify    only the API server's own answer passes as success or absence
//	log       and then a kube.Transport, which signs and dials
//
// Inside the chain, a request's URL has only the API's own path and a query.
package endpoint

import (
	"context"
	"net/http"
	"net/url"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubemint/kubemint/internal/cluster/access"
	"github.com/kubemint/kubemint/internal/cluster/kube"
)

// A Transport signs requests and sends them to one API server, as a *kube.Transport does.
type Transport interface {
	http.RoundTripper
	URL(path string) string
}

// A Config says where a chain leads and how patient it is.
type Config struct {
	Transport Transport
	// Wait bounds how long one cause may hold requests.
	Wait time.Duration
	// Interrupt, once it is closed, ends every hold.
	Interrupt <-chan struct{}
	// NewRights says that the cluster or our access has just changed, so that a 401 or 403 may pass.
	NewRights bool
	// Expected, if set, reports whether a resource that the cluster lacks is about to be served.
	Expected func(schema.GroupVersionResource) bool
	// Kept is where schemas stay between runs. The zero value keeps none.
	Kept SchemaFolder

	// OnHold, if set, hears of each cause when it starts to hold requests.
	OnHold func(cause string)
	// OnFailure, if set, hears of each request that got no answer from the cluster.
	OnFailure func(context.Context, error)
}

// ConfigFor returns the usual configuration for a. Failures are left for `doctor`, since some clients print no Status.
func ConfigFor(a *access.Access) Config {
	a.Transport().FinishMints()
	return Config{
		Transport: a.Transport(),
		Wait:      a.WaitTimeout(),
		Kept:      schemaFolderFor(a),
		OnFailure: func(ctx context.Context, err error) { _ = a.Request().Record(ctx, err) },
	}
}

// A Chain is the links from schemas down. It is safe for concurrent use.
type Chain struct {
	http.RoundTripper
	server *url.URL
	hold   *hold
}

// New stacks the links. It makes no contact.
func New(config Config) *Chain {
	server, err := url.Parse(config.Transport.URL(""))
	if err != nil {
		server = &url.URL{} // the transport refuses every request for it
	}
	var next http.RoundTripper = addressed{config.Transport, server}
	next = logged{next}
	next = verify{next}
	held := newHold(next, config)
	return &Chain{RoundTripper: newSchemas(held, config.Kept), server: server, hold: held}
}

// Held sums up the holds so far, with a line for each cause.
func (c *Chain) Held() []string { return c.hold.clocks.summary() }

// InProcess returns the chain as the transport of a client whose host is the API server's own URL.
func (c *Chain) InProcess() http.RoundTripper {
	return kube.RoundTripperFunc(func(req *http.Request) (*http.Response, error) {
		path, inside := strings.CutPrefix(req.URL.EscapedPath(), c.server.EscapedPath())
		if req.URL.Scheme != c.server.Scheme || req.URL.Host != c.server.Host || !inside {
			return c.hold.config.Transport.RoundTrip(req) // which keeps the credential from other hosts
		}
		return c.RoundTrip(withURL(req, url.URL{}, path))
	})
}

// addressed gives a request the server's URL, which may have a path of its own.
type addressed struct {
	next   http.RoundTripper
	server *url.URL
}

func (a addressed) RoundTrip(req *http.Request) (*http.Response, error) {
	return a.next.RoundTrip(withURL(req, *a.server, a.server.EscapedPath()+req.URL.EscapedPath()))
}

// withURL returns a copy of req that goes to a path of base's host.
func withURL(req *http.Request, base url.URL, escapedPath string) *http.Request {
	base.Path, _ = url.PathUnescape(escapedPath) // it came from EscapedPath
	base.RawPath, base.RawQuery = escapedPath, req.URL.RawQuery
	req = req.WithContext(req.Context())
	req.URL, req.Host = &base, ""
	return req
}
