// Package proxy carries requests to one API server, through transient faults. It knows no client. New stacks its layers:
//
//	recent   answers a read with what the server has just said, if the request allows that
//	schemas  caches discovery and OpenAPI
//	retrier  retries what is safe to retry, and settles a write whose answer was lost; the only loop that waits
//	verify   lets only the API server's own answer pass as a success or an absence
//	sender   logs the request, and hands it to a Transport, which signs and dials
//
// A layer knows only the Handler below it, except that the retrier tells `recent` of each write, whose object only it has parsed.
package proxy

import (
	"context"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// A Transport signs requests and sends them to one API server, as a *kube.Transport does.
type Transport interface {
	http.RoundTripper
	URL(path string) string
}

// A Config says where a proxy leads and how patient it is.
type Config struct {
	Transport Transport
	// Wait bounds how long requests are retried for one cause.
	Wait time.Duration
	// Interrupt, once it is closed, ends every retry.
	Interrupt <-chan struct{}
	// NewRights says that the cluster or our access has just changed, so that a 401 or 403 may be transient.
	NewRights bool
	// Expected, if set, reports whether a resource that the cluster lacks is about to be served.
	Expected func(schema.GroupVersionResource) bool
	// Schemas is where schemas stay between runs. The zero value keeps none.
	Schemas SchemaFolder

	// Tell, if set, is told once of each cause that has lasted for QuietFor, and once more when a request fails because of it.
	// The client may have given up by then, and says only that its deadline has passed.
	Tell     func(error)
	QuietFor time.Duration
	// OnFailure, if set, is told of each request that got no answer from the cluster.
	OnFailure func(context.Context, error)
}

// A Proxy is the stack of layers. It is safe for concurrent use.
type Proxy struct {
	Handler
	sender  sender
	retrier *retrier
}

// New stacks the layers. It makes no contact.
func New(config Config) *Proxy {
	server, err := url.Parse(config.Transport.URL(""))
	if err != nil {
		server = &url.URL{} // the transport refuses every request for it
	}
	p := &Proxy{sender: sender{config.Transport, server}}
	answers := newRecent()
	p.retrier = newRetrier(verify{p.sender}, answers, config)
	answers.next = newSchemas(p.retrier, config.Schemas)
	p.Handler = answers
	return p
}

// Retried sums up the retries so far, with a line for each cause.
func (p *Proxy) Retried() []string { return p.retrier.clocks.summary() }

// RoundTrip makes p the transport of a client whose host is the API server's own URL.
func (p *Proxy) RoundTrip(req *http.Request) (*http.Response, error) {
	server := p.sender.server
	path, inside := strings.CutPrefix(req.URL.EscapedPath(), server.EscapedPath())
	if req.URL.Scheme != server.Scheme || req.URL.Host != server.Host || !inside {
		return p.sender.transport.RoundTrip(req) // which keeps the credential from other hosts
	}
	return p.Do(Request{Request: withURL(req, url.URL{}, path)})
}

// A sender gives a request the server's URL, which may have a path of its own. Its log leaves out the query, which may hold a command line.
type sender struct {
	transport http.RoundTripper
	server    *url.URL
}

func (s sender) Do(req Request) (*http.Response, error) {
	start := time.Now()
	resp, err := s.transport.RoundTrip(withURL(req.Request, *s.server, s.server.EscapedPath()+req.URL.EscapedPath()))
	took := time.Since(start).Round(time.Millisecond)
	if err != nil {
		slog.Debug("request failed", "verb", req.Method, "path", req.URL.Path, "cause", err, "took", took)
		return nil, err
	}
	slog.Debug("request", "verb", req.Method, "path", req.URL.Path, "status", resp.StatusCode, "took", took)
	return resp, nil
}

// withURL returns a copy of req that goes to a path of base's host.
func withURL(req *http.Request, base url.URL, escapedPath string) *http.Request {
	base.Path, _ = url.PathUnescape(escapedPath) // it came from EscapedPath
	base.RawPath, base.RawQuery = escapedPath, req.URL.RawQuery
	req = req.WithContext(req.Context())
	req.URL, req.Host = &base, ""
	return req
}
