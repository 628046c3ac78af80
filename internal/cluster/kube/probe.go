package kube

import (
	"context"
	"crypto/tls"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"time"

	"github.com/kubemint/kubemint/credential"
)

// A Contact is how far a request without a credential got.
type Contact struct {
	Greeted bool // the server's TLS handshake began, so any proxy let us through
	Trusted bool // and it succeeded
	Dated   bool
	Ahead   time.Duration // of the server's clock, if it sent a date
}

// Probe asks for the version without a credential. Any response counts as contact, even a 401.
func (t *Transport) Probe(ctx context.Context) (Contact, error) {
	pools, err := t.target.connect(credential.Credential{})
	if err != nil {
		return Contact{}, err
	}
	defer pools.requests.CloseIdleConnections()
	var begun, done atomic.Int32
	ctx, cancel := context.WithTimeout(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		TLSHandshakeStart: func() { begun.Add(1) },
		TLSHandshakeDone: func(_ tls.ConnectionState, err error) {
			if err == nil {
				done.Add(1)
			}
		},
	}), requestTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, t.URL("/version"), nil)
	if err != nil {
		return Contact{}, err
	}
	req.Header.Set("User-Agent", "kubemint")
	resp, err := pools.requests.RoundTrip(req)
	var ofProxy int32
	if proxy, _ := t.target.Proxy(); proxy != nil && proxy.Scheme == "https" {
		ofProxy = 1
	}
	contact := Contact{Greeted: begun.Load() > ofProxy, Trusted: done.Load() > ofProxy}
	if err != nil {
		return contact, t.NetworkError(err)
	}
	contact.Ahead, contact.Dated = ahead(resp)
	return contact, resp.Body.Close()
}

func ahead(resp *http.Response) (time.Duration, bool) {
	there, err := http.ParseTime(resp.Header.Get("Date"))
	if err != nil {
		return 0, false
	}
	return time.Since(there).Truncate(time.Second), true
}
