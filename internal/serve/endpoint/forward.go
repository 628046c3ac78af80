package endpoint

import (
	"errors"
	"log/slog"
	"net/http"
	"net/http/httputil"
	"net/url"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/redact"
	"github.com/kubemint/kubemint/internal/cluster/kube"
)

// Forward returns a reverse proxy to server, whose URL may have a path. The
// transport adds the credential. A redirect goes back to the client, unfollowed.
func Forward(transport http.RoundTripper, server string) http.Handler {
	target, err := url.Parse(server)
	if err != nil {
		return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { WriteStatus(w, http.StatusBadGateway, err) })
	}
	return &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			// ReverseProxy drops what it cannot parse, and without its selector a request may mean every object.
			r.Out.URL.RawQuery = r.In.URL.RawQuery
			r.SetURL(target)
		},
		Transport:    transport,
		BufferPool:   &bufferPool{},
		ErrorLog:     slog.NewLogLogger(slog.Default().Handler(), slog.LevelDebug),
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) { WriteStatus(w, statusFor(err), err) },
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

// WriteStatus answers with a Kubernetes Status that holds err's cause and remedy, which clients print.
func WriteStatus(w http.ResponseWriter, code int, err error) {
	reason := map[int]metav1.StatusReason{
		http.StatusUnauthorized:       metav1.StatusReasonUnauthorized,
		http.StatusForbidden:          metav1.StatusReasonForbidden,
		http.StatusNotFound:           metav1.StatusReasonNotFound,
		http.StatusServiceUnavailable: metav1.StatusReasonServiceUnavailable,
	}[code]
	report := diagnose.Explain(err)
	report.Cause += report.Shown
	message := redact.Scrub(report.String())
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_, _ = w.Write(kube.StatusJSON(code, reason, message[:len(message)-1]))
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
