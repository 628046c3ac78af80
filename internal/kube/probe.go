package kube

import (
	"context"
	"crypto/tls"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync/atomic"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/kubemint/kubemint/credential"
)

// Proxy returns the proxy on the way to the cluster, or nil.
func Proxy(cluster credential.Cluster) (*url.URL, error) {
	if cluster.ProxyURL != "" {
		return url.Parse(cluster.ProxyURL)
	}
	server, err := url.Parse(cluster.Server)
	if err != nil {
		return nil, err
	}
	return utilnet.NewProxierWithNoProxyCIDR(http.ProxyFromEnvironment)(&http.Request{URL: server})
}

// A Contact is how far a request without a credential got.
type Contact struct {
	Greeted bool // the server's TLS handshake began, so any proxy let us through
	Trusted bool // and it succeeded
	Dated   bool
	Ahead   time.Duration // of the server's clock, if it sent a date
}

// Probe asks for the version as a stranger. Any answer will do, a refusal too.
func (c *Client) Probe(ctx context.Context) (Contact, error) {
	transport, err := newTransport(c.cluster, credential.Credential{})
	if err != nil {
		return Contact{}, err
	}
	defer transport.CloseIdleConnections()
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
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, c.URL("/version"), nil)
	if err != nil {
		return Contact{}, err
	}
	req.Header = new(Session).Header()
	resp, err := transport.RoundTrip(req)
	var ofProxy int32
	if proxy, _ := Proxy(c.cluster); proxy != nil && proxy.Scheme == "https" {
		ofProxy = 1
	}
	contact := Contact{Greeted: begun.Load() > ofProxy, Trusted: done.Load() > ofProxy}
	if err != nil {
		return contact, c.Unreachable(err)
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
