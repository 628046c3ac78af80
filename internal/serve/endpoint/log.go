package endpoint

import (
	"log/slog"
	"net/http"
	"time"
)

// logged writes a line for each request that goes to the server. It leaves out the query, which may hold a command line.
type logged struct{ next http.RoundTripper }

func (l logged) RoundTrip(req *http.Request) (*http.Response, error) {
	start := time.Now()
	resp, err := l.next.RoundTrip(req)
	took := time.Since(start).Round(time.Millisecond)
	if err != nil {
		slog.Debug("request failed", "verb", req.Method, "path", req.URL.Path, "cause", err, "took", took)
		return nil, err
	}
	slog.Debug("request", "verb", req.Method, "path", req.URL.Path, "status", resp.StatusCode, "took", took)
	return resp, nil
}
