package kube

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/base/diagnose"
)

const (
	// DialTimeout is kubectl's. It leaves a resolver time to give up on a dead nameserver and ask the next.
	DialTimeout = 30 * time.Second
	// An API server gives up on a request after a minute, unless the client asks for longer.
	answerTimeout = 5 * time.Minute
)

// A DialFunc opens a connection, as net.Dialer.DialContext does.
type DialFunc func(ctx context.Context, network, address string) (net.Conn, error)

// connections are the pools of one client certificate, or of none.
type connections struct {
	requests *http.Transport
	upgrades *http.Transport // HTTP/1.1 only, since HTTP/2 cannot switch protocols
}

// Proxy returns the proxy on the way to the cluster, or nil.
func (t Target) Proxy() (*url.URL, error) {
	if t.ProxyURL != "" {
		return url.Parse(t.ProxyURL)
	}
	server, err := url.Parse(t.Server)
	if err != nil || t.Dial != nil {
		return nil, err
	}
	return utilnet.NewProxierWithNoProxyCIDR(http.ProxyFromEnvironment)(&http.Request{URL: server})
}

func (t Target) tlsConfig() *tls.Config {
	config := &tls.Config{ServerName: t.TLSServerName, InsecureSkipVerify: t.Insecure}
	if len(t.CA) > 0 {
		config.RootCAs = x509.NewCertPool()
		config.RootCAs.AppendCertsFromPEM(t.CA)
	}
	return config
}

func (t Target) dialer() DialFunc {
	if t.Dial != nil {
		return t.Dial
	}
	return (&net.Dialer{Timeout: DialTimeout}).DialContext
}

func (t Target) connect(c credential.Credential) (connections, error) {
	config := t.tlsConfig()
	if c.Certificate != "" {
		pair, err := tls.X509KeyPair([]byte(c.Certificate), []byte(c.Key))
		if err != nil {
			return connections{}, err
		}
		// Sent even if the server lists other CAs: holding it back would make us anonymous.
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }
	}
	pools := connections{requests: t.newPool(config.Clone()), upgrades: t.newPool(config)}
	pools.requests.ForceAttemptHTTP2 = true
	// Without pings, a watch would never notice a server that vanished. client-go outlasts a stall of up to 45 s, and so does this.
	pools.requests.HTTP2 = &http.HTTP2Config{SendPingTimeout: 5 * time.Second, PingTimeout: 40 * time.Second}
	pools.upgrades.DisableKeepAlives = true
	return pools, nil
}

func (t Target) newPool(config *tls.Config) *http.Transport {
	return &http.Transport{
		Proxy:                  func(*http.Request) (*url.URL, error) { return t.Proxy() },
		OnProxyConnectResponse: checkProxy,
		DialContext:            t.dialer(),
		TLSClientConfig:        config,
		TLSHandshakeTimeout:    10 * time.Second,
		ResponseHeaderTimeout:  answerTimeout,
		IdleConnTimeout:        30 * time.Second,
		MaxIdleConnsPerHost:    25, // as in client-go, for a server without HTTP/2
	}
}

// checkProxy says that a refusal is the proxy's. net/http would give the bare status text.
func checkProxy(_ context.Context, _ *url.URL, _ *http.Request, resp *http.Response) error {
	if resp.StatusCode == http.StatusOK {
		return nil
	}
	refusal := fmt.Errorf("the proxy answered %d %s", resp.StatusCode, http.StatusText(resp.StatusCode))
	if resp.StatusCode == http.StatusProxyAuthRequired {
		return Refusal(diagnose.Failure("%w", refusal).Fix("Check that the proxy's URL has the right login: http://USER:PASSWORD@HOST:PORT."))
	}
	return &net.OpError{Op: "proxyconnect", Net: "tcp", Err: refusal}
}
