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
)

// forward returns a handler that hands each request to next.
func forward(next http.RoundTripper) http.Handler {
	return &httputil.ReverseProxy{
		// ReverseProxy drops what it cannot parse, and without its selector a request may mean every object.
		Rewrite:      func(r *httputil.ProxyRequest) { r.Out.URL.RawQuery = r.In.URL.RawQuery },
		Transport:    next,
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
	resp := Failure(req, code, err)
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
