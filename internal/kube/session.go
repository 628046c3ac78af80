package kube

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/kubemint/kubemint/credential"
)

// A Session is one credential with the connections that may carry it.
type Session struct {
	credential credential.Credential
	transport  *http.Transport
	refused    atomic.Bool
}

// Header returns new request headers that carry the token.
func (s *Session) Header() http.Header {
	h := http.Header{"User-Agent": {"kubemint"}}
	if s.credential.Token != "" {
		h.Set("Authorization", "Bearer "+s.credential.Token)
	}
	return h
}

// UpgradeTransport returns a new transport that speaks only HTTP/1.1, since
// HTTP/2 cannot switch protocols.
func (s *Session) UpgradeTransport() *http.Transport {
	t := s.transport.Clone()
	t.Protocols = new(http.Protocols)
	t.Protocols.SetHTTP1(true)
	t.TLSNextProto, t.TLSClientConfig.NextProtos = nil, nil
	t.DisableKeepAlives = true
	return t
}

func (s *Session) current() bool {
	due := s.credential.RenewAt
	return !s.refused.Load() && (due.IsZero() || time.Now().Before(due))
}

// Session returns a credential that is not yet due for renewal.
func (c *Client) Session(ctx context.Context) (*Session, error) {
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	old := c.session
	if old != nil && old.current() {
		return old, nil
	}
	cred, err := c.source.Credential(ctx)
	if err != nil {
		return nil, err
	}
	next := &Session{credential: cred}
	if old != nil && old.credential.Certificate == cred.Certificate {
		next.transport = old.transport
	} else if next.transport, err = newTransport(c.cluster, cred); err != nil {
		return nil, err
	}
	c.session = next
	return next, nil
}

func newTransport(cluster credential.Cluster, cred credential.Credential) (*http.Transport, error) {
	config := &tls.Config{ServerName: cluster.TLSServerName, InsecureSkipVerify: cluster.Insecure}
	if len(cluster.CA) > 0 {
		config.RootCAs = x509.NewCertPool()
		config.RootCAs.AppendCertsFromPEM(cluster.CA)
	}
	if cred.Certificate != "" {
		pair, err := tls.X509KeyPair([]byte(cred.Certificate), []byte(cred.Key))
		if err != nil {
			return nil, err
		}
		// Sent even if the server lists other CAs: holding it back would make us anonymous.
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }
	}
	return &http.Transport{
		Proxy:                  func(*http.Request) (*url.URL, error) { return Proxy(cluster) },
		OnProxyConnectResponse: checkProxy,
		DialContext:            (&net.Dialer{Timeout: 5 * time.Second}).DialContext,
		TLSClientConfig:        config,
		TLSHandshakeTimeout:    10 * time.Second,
		ResponseHeaderTimeout:  requestTimeout,
		IdleConnTimeout:        30 * time.Second,
		ForceAttemptHTTP2:      true,
		// Without pings, a watch would never notice a server that vanished.
		HTTP2: &http.HTTP2Config{SendPingTimeout: 5 * time.Second, PingTimeout: 5 * time.Second},
	}, nil
}

// checkProxy says that a refusal is the proxy's. net/http would give the bare status text.
func checkProxy(_ context.Context, _ *url.URL, _ *http.Request, resp *http.Response) error {
	if resp.StatusCode == http.StatusOK {
		return nil
	}
	return &net.OpError{Op: "proxyconnect", Net: "tcp", Err: fmt.Errorf("the proxy answered %d %s", resp.StatusCode, http.StatusText(resp.StatusCode))}
}
