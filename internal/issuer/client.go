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
	"io"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/hashicorp/go-retryablehttp"
	"golang.org/x/oauth2"

	"github.com/kubemint/kubemint/internal/netutil"
)

const (
	// Deadline bounds one call with all its retries.
	Deadline = 30 * time.Second
	// TryTimeout bounds the wait for one answer.
	TryTimeout = 10 * time.Second
	// Tries is how often a call is made at most.
	Tries = 5

	firstPause = 200 * time.Millisecond
	maxPause   = 15 * time.Second
	maxReply   = 4 << 20
)

var errPlain = errors.New("it is not an https address, and secrets go to no other, except on loopback")

// A Client makes the calls of one mint. It notes how the last one ended and
// which secrets were sent, so that Explain need not quote a library's error.
type Client struct {
	// Metadata lets plain http reach a link-local metadata service too.
	Metadata bool

	service string
	try     *http.Client
	retry   http.RoundTripper

	mu      sync.Mutex
	secrets []string
	failure error
}

// New returns a client for the named service. Without a CA it trusts the system's.
func New(service, ca string) *Client {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.DialContext = (&net.Dialer{Timeout: TryTimeout / 2}).DialContext
	if ca != "" {
		transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
		transport.TLSClientConfig.RootCAs.AppendCertsFromPEM([]byte(ca))
	}
	try := &http.Client{Transport: transport, Timeout: TryTimeout, CheckRedirect: noRedirects}
	return &Client{service: service, try: try, retry: &retryablehttp.RoundTripper{Client: &retryablehttp.Client{
		HTTPClient:   try,
		RetryMax:     Tries - 1,
		CheckRetry:   worthRetrying,
		Backoff:      func(_, _ time.Duration, try int, resp *http.Response) time.Duration { return Pause(try, resp) },
		ErrorHandler: retryablehttp.PassthroughErrorHandler,
	}}}
}

// Persevere gives each try from now on the whole deadline. A slow answer to a
// token that works once must be waited for: asking again cannot bring it back.
func (c *Client) Persevere() { c.try.Timeout = 0 }

// noRedirects keeps a secret from being carried elsewhere.
func noRedirects(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }

// Pause is how long to wait after a failed try, counted from 0: what
// Retry-After says, or else twice as long each time.
func Pause(try int, resp *http.Response) time.Duration {
	return retryablehttp.DefaultBackoff(firstPause, maxPause, try, resp)
}

// Busy reports whether an answer says to try again, and soon enough.
func Busy(resp *http.Response) bool {
	return (resp.StatusCode == http.StatusTooManyRequests || resp.StatusCode >= http.StatusInternalServerError) && Pause(0, resp) <= maxPause
}

func worthRetrying(ctx context.Context, resp *http.Response, err error) (bool, error) {
	if err != nil {
		dns, ok := errors.AsType[*net.DNSError](err)
		retry, _ := retryablehttp.DefaultRetryPolicy(ctx, nil, err)
		return retry && (!ok || !dns.IsNotFound), nil
	}
	// A pause past the deadline would only lose the service's reason.
	deadline, _ := ctx.Deadline()
	return Busy(resp) && Pause(0, resp) < time.Until(deadline), nil
}

// HTTP returns c for libraries that take an http.Client.
func (c *Client) HTTP() *http.Client { return &http.Client{Transport: c, CheckRedirect: noRedirects} }

// Context returns ctx with c where x/oauth2 and go-oidc look for their client.
func (c *Client) Context(ctx context.Context) context.Context {
	return context.WithValue(ctx, oauth2.HTTPClient, c.HTTP())
}

// RoundTrip makes one call, with its retries.
func (c *Client) RoundTrip(req *http.Request) (*http.Response, error) {
	sent := secretsIn(req)
	resp, body, err := c.exchange(req)
	address := req.URL.Scheme + "://" + req.URL.Host + req.URL.EscapedPath()

	c.mu.Lock()
	defer c.mu.Unlock()
	c.secrets, c.failure = append(c.secrets, sent...), nil
	if err != nil {
		c.failure = fmt.Errorf("cannot reach %s: %w", address, err)
		return nil, err
	}
	slog.Debug("called", "service", c.service, "url", address, "status", resp.StatusCode)
	if resp.StatusCode >= http.StatusMultipleChoices {
		c.failure = NewRefusal(address, resp, body)
	}
	return resp, nil
}

func (c *Client) exchange(req *http.Request) (*http.Response, []byte, error) {
	if !netutil.Private(req.URL) && (!c.Metadata || !net.ParseIP(req.URL.Hostname()).IsLinkLocalUnicast()) {
		return nil, nil, errPlain
	}
	ctx, cancel := context.WithTimeout(req.Context(), Deadline)
	defer cancel()
	resp, err := c.retry.RoundTrip(req.WithContext(ctx))
	if err != nil {
		return nil, nil, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxReply+1))
	if len(body) > maxReply {
		err = fmt.Errorf("its answer is larger than %d MiB", maxReply>>20)
	}
	resp.Body = io.NopCloser(bytes.NewReader(body))
	return resp, body, err
}

// A Request is a call to a JSON API.
type Request struct {
	URL    string
	Header http.Header
	Body   []byte // if set, the call is a POST
}

// Call returns the decoded answer. Pass its error to Explain.
func Call[Reply any](ctx context.Context, c *Client, r Request) (reply Reply, err error) {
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
