// Package issuer is how sources call the services that issue credentials: over
// https, under a deadline, with retries, and with errors that hold no secret.
package issuer

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"golang.org/x/oauth2"
)

const (
	// Deadline bounds one call with all its retries. Connecting may take all of it,
	// as in kubectl: a dead nameserver alone costs 5 seconds.
	Deadline = 30 * time.Second
	// AnswerTimeout bounds the wait for one answer, from the moment that there is a connection.
	AnswerTimeout = 10 * time.Second
	// Tries is how often a call is made at most.
	Tries = 5
)

// A Client makes the calls of one mint. It notes how the last one ended and
// which secrets were sent, so that Explain need not quote a library's error.
type Client struct {
	// Metadata lets plain http reach a link-local metadata service too.
	Metadata bool
	// RetryStatus, if set, is a status that means "try again" at this service, besides 429 and 5xx.
	RetryStatus int

	service   string
	dialer    *net.Dialer
	transport *http.Transport

	mu      sync.Mutex
	secrets []string
	failure error
}

// New returns a client for the named service. Without a CA it trusts the system's.
func New(service, ca string) *Client {
	dialer := &net.Dialer{Timeout: Deadline}
	transport := &http.Transport{
		Proxy: http.ProxyFromEnvironment, DialContext: dialer.DialContext, ForceAttemptHTTP2: true,
		TLSHandshakeTimeout: AnswerTimeout, IdleConnTimeout: AnswerTimeout,
	}
	if ca != "" {
		transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
		transport.TLSClientConfig.RootCAs.AppendCertsFromPEM([]byte(ca))
	}
	return &Client{service: service, dialer: dialer, transport: transport}
}

// HTTP returns c for libraries that take an http.Client. It follows no redirect,
// which could carry a secret elsewhere.
func (c *Client) HTTP() *http.Client {
	return &http.Client{Transport: c, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
}

// Context returns ctx with c where x/oauth2 and go-oidc look for their client.
func (c *Client) Context(ctx context.Context) context.Context {
	return context.WithValue(ctx, oauth2.HTTPClient, c.HTTP())
}

// RoundTrip makes one call, with its retries.
func (c *Client) RoundTrip(req *http.Request) (*http.Response, error) {
	body, err := readBody(req)
	if err != nil {
		return nil, err
	}
	resp, failure := c.exchange(req, body)

	c.mu.Lock()
	defer c.mu.Unlock()
	c.secrets = append(c.secrets, secretsIn(req, body)...)
	c.failure = failure
	if resp == nil {
		return nil, failure
	}
	slog.Debug("called", "service", c.service, "url", addressOf(req), "status", resp.StatusCode)
	return resp, nil
}

// addressOf leaves out the query, which may hold a secret.
func addressOf(req *http.Request) string {
	return req.URL.Scheme + "://" + req.URL.Host + req.URL.EscapedPath()
}

// A JSONCall is a call to a JSON API.
type JSONCall struct {
	URL    string
	Header http.Header
	Body   []byte // if set, the call is a POST
}

// Call returns the decoded answer. Pass its error to Explain.
func Call[Reply any](ctx context.Context, c *Client, r JSONCall) (reply Reply, err error) {
	method := http.MethodGet
	if r.Body != nil {
		method = http.MethodPost
	}
	req, err := http.NewRequestWithContext(ctx, method, r.URL, bytes.NewReader(r.Body))
	if err != nil {
		return reply, errors.New("its address is not a URL")
	}
	if r.Header != nil {
		req.Header = r.Header.Clone()
	}
	req.Header.Set("Content-Type", "application/json")
	resp, err := c.RoundTrip(req)
	if err != nil {
		return reply, err
	}
	defer resp.Body.Close()
	if resp.StatusCode >= http.StatusMultipleChoices || json.NewDecoder(resp.Body).Decode(&reply) != nil {
		return reply, fmt.Errorf("%s does not answer in the expected JSON", req.URL.Host)
	}
	return reply, nil
}
