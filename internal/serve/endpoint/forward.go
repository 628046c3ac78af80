package endpoint

import (
	"errors"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httputil"
	"sync"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/cluster/kube"
	"github.com/kubemint/kubemint/internal/serve/proxy"
)

// forward returns a handler that hands each request to next.
func forward(next proxy.Handler) http.Handler {
	transport := func(out *http.Request) (*http.Response, error) {
		req := proxy.Request{Request: out}
		resp, err := next.Do(req)
		// kubectl's HTTP cache would file a schema under a port that no later endpoint has.
		if err == nil && req.IsSchema() && resp.Header.Get("Cache-Control") != "no-cache" {
			resp.Header.Set("Cache-Control", "no-store")
		}
		return resp, err
	}
	return &httputil.ReverseProxy{
		// ReverseProxy drops what it cannot parse, and without its selector a request may mean every object.
		Rewrite:      func(r *httputil.ProxyRequest) { r.Out.URL.RawQuery = r.In.URL.RawQuery },
		Transport:    kube.RoundTripperFunc(transport),
		BufferPool:   &bufferPool{},
		ErrorLog:     slog.NewLogLogger(slog.Default().Handler(), slog.LevelDebug),
		ErrorHandler: func(w http.ResponseWriter, req *http.Request, err error) { writeFailure(w, req, statusFor(err), err) },
	}
}

// statusFor is never 404, even if that is what a mint failed with: a client would take its object for gone.
func statusFor(err error) int {
	switch {
	case errors.Is(err, diagnose.ErrSignIn):
		return http.StatusUnauthorized
	case errors.Is(err, kube.ErrOwnImpersonation):
		return http.StatusForbidden
	}
	return http.StatusServiceUnavailable
}

func writeFailure(w http.ResponseWriter, req *http.Request, code int, err error) {
	resp := proxy.Failure(proxy.Request{Request: req}, code, err)
	defer resp.Body.Close()
	maps.Copy(w.Header(), resp.Header)
	w.WriteHeader(resp.StatusCode)
	_, _ = io.Copy(w, resp.Body) // the client has gone
}

const bufferSize = 32 << 10

type bufferPool struct{ sync.Pool }

func (p *bufferPool) Get() []byte {
	if buffer, ok := p.Pool.Get().(*[bufferSize]byte); ok {
		return buffer[:]
	}
	return make([]byte, bufferSize)
}

func (p *bufferPool) Put(buffer []byte) { p.Pool.Put((*[bufferSize]byte)(buffer)) }
