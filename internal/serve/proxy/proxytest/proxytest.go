// Package proxytest helps to test the handlers that stand in front of a proxy.
package proxytest

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/serve/proxy"
	"github.com/kubemint/kubemint/internal/testutil"
	"github.com/kubemint/kubemint/internal/testutil/kubetest"
)

// Object is the body of each request that Expect makes.
const Object = `{"kind":"Sent"}`

// An Exchange is a request such as "GET /api", and the code and part of the body that it must get. An error counts as 503.
type Exchange struct {
	request, part string
	code          int
}

// Gets returns an exchange.
func Gets(request string, code int, part string) Exchange { return Exchange{request, part, code} }

// Expect checks exchanges, in order.
func Expect(t *testing.T, handler proxy.Handler, exchanges ...Exchange) {
	t.Helper()
	for _, e := range exchanges {
		code, body := Send(handler, NewRequest(t, e.request, Object))
		if code != e.code || !strings.Contains(body, e.part) {
			t.Errorf("%s: got %d %.500s, want %d with %s", e.request, code, body, e.code, e.part)
		}
	}
}

// NewRequest takes a line such as "GET /api".
func NewRequest(t *testing.T, line, body string) proxy.Request {
	method, uri, _ := strings.Cut(line, " ")
	req := testutil.Must(http.NewRequestWithContext(t.Context(), method, uri, strings.NewReader(body)))(t)
	req.Header = http.Header{"Accept": {proxy.JSONType}, "Content-Type": {proxy.JSONType}}
	return proxy.Request{Request: req}
}

// Send returns the answer's code and body, or 503 and the error's cause and remedy.
func Send(handler proxy.Handler, req proxy.Request) (int, string) {
	resp, err := handler.Do(req)
	if err != nil {
		return http.StatusServiceUnavailable, diagnose.Explain(err).String()
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body)
	return resp.StatusCode, string(body)
}

// To returns a proxy whose requests reach handler through memory, so it works under synctest.
func To(t *testing.T, config proxy.Config, handler http.Handler) *proxy.Proxy {
	transport := kubetest.Client(t, handler).Transport
	t.Cleanup(transport.CloseIdleConnections)
	config.Transport = transport
	return proxy.New(config)
}

// Serving returns a proxy to a cluster that answers the given paths with JSON, or with the code that a body starts with.
// "*" is any other path.
func Serving(t *testing.T, bodies map[string]string) *proxy.Proxy {
	return To(t, proxy.Config{}, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, ok := bodies[r.URL.Path]
		if !ok {
			body, ok = bodies["*"]
		}
		if !ok {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("Content-Type", proxy.JSONType)
		if strings.Contains(body, "APIGroupDiscoveryList") {
			w.Header().Set("Content-Type", "application/json;as=APIGroupDiscoveryList")
		}
		var code int
		if _, err := fmt.Sscan(body, &code); err == nil {
			w.WriteHeader(code)
			body = `{"kind": "Status", "message": "the cause: User \"ci\" cannot, or is not found"}`
		}
		_, _ = io.WriteString(w, body)
	}))
}
