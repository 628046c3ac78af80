// Package kube calls an API server on credentials that renew.
package kube

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/kubemint/kubemint/credential"
)

// Credentials is a source that can be told of a refusal, as a broker can.
type Credentials interface {
	credential.Source
	Refuse(ctx context.Context, c credential.Credential, since time.Time)
}

// Fixed is a credential that is never replaced.
type Fixed credential.Credential

// Credential returns f.
func (f Fixed) Credential(context.Context) (credential.Credential, error) {
	return credential.Credential(f), nil
}

// Refuse does nothing.
func (Fixed) Refuse(context.Context, credential.Credential, time.Time) {}

// A Target is an API server and the way to it.
type Target struct {
	credential.Cluster
	// As is whom every request impersonates, if anyone.
	As Impersonation
	// Dial, if set, makes the connections in place of this machine's own network.
	Dial DialFunc
}

// A Transport is an http.RoundTripper that speaks to one API server as one
// identity. It is safe for concurrent use.
//
// It holds a credential in memory until renewal is due. After a 401 it gets one new
// credential for all the requests that were refused, and retries each of them once.
type Transport struct {
	target  Target
	server  *url.URL
	source  Credentials
	started time.Time
	session atomic.Pointer[session]
	// finishMints says that a mint outlives the request that started it.
	finishMints atomic.Bool

	renewing chan struct{} // guards the rest; a channel, so that waiting can end
	refused  time.Time     // when a 401 last caused a renewal
	failed   time.Time     // when a renewal last ended with failure
	failure  error
}

// NewTransport makes no contact.
func NewTransport(target Target, source Credentials) *Transport {
	server, err := url.Parse(target.Server)
	if err != nil {
		server = &url.URL{} // matches no request
	}
	return &Transport{target: target, server: server, source: source, started: time.Now(), renewing: make(chan struct{}, 1)}
}

// URL is the address of an API path.
func (t *Transport) URL(path string) string { return strings.TrimRight(t.target.Server, "/") + path }

// A SendFunc makes one request over base, which has the way to the server and any client certificate.
type SendFunc func(base *http.Transport, req *http.Request) (*http.Response, error)

// RoundTrip sends req with a current credential. A 401 that a new credential does
// not fix comes back as a Status that gives the likely cause.
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	return t.Send(req, (*http.Transport).RoundTrip)
}

// Send is RoundTrip for a library that makes the request itself, as a WebSocket's does.
func (t *Transport) Send(req *http.Request, send SendFunc) (*http.Response, error) {
	req, s, err := t.prepare(req)
	if err != nil {
		return nil, err
	}
	send = impersonating(t.target.As, send)
	resp, err := t.attempt(req, s, send)
	if err != nil || resp.StatusCode != http.StatusUnauthorized {
		return resp, err
	}
	next, err := t.renew(req.Context(), s)
	if err != nil {
		return nil, err
	}
	if next.sameCredential(s) || !rewind(req) {
		return resp, nil
	}
	return t.attempt(req, next, send)
}

// prepare returns a copy of req that can be sent twice, and the session to send it in.
func (t *Transport) prepare(original *http.Request) (req *http.Request, s *session, err error) {
	defer func() {
		if err != nil && original.Body != nil {
			_ = original.Body.Close()
		}
	}()
	// An http.Client follows a redirect through its transport.
	if to := original.URL; to.Scheme != t.server.Scheme || to.Host != t.server.Host {
		return nil, nil, fmt.Errorf("the credential is for %s, and is not sent to %s://%s", t.target.Server, to.Scheme, to.Host)
	}
	if t.target.As.UserName != "" && Impersonates(original.Header) {
		return nil, nil, ErrOwnImpersonation
	}
	s, err = t.current(original.Context())
	if err != nil {
		return nil, nil, err
	}
	req = original.WithContext(original.Context())
	if req.GetBody == nil {
		_, _, err = BufferBody(req)
	}
	return req, s, err
}

func (t *Transport) attempt(req *http.Request, s *session, send SendFunc) (*http.Response, error) {
	// Without a connection, nothing of the request can have left this process.
	var connected atomic.Bool
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}
	req = req.WithContext(httptrace.WithClientTrace(req.Context(), trace))
	req.Header = s.authenticate(req.Header)
	base := s.requests
	if req.Header.Get("Upgrade") != "" {
		base = s.upgrades
	}
	resp, err := send(base, req)
	if err != nil {
		return nil, &unreachableError{server: t.target.Server, err: err, sent: connected.Load()}
	}
	if unauthenticated(resp) {
		resp.StatusCode, resp.Status = http.StatusUnauthorized, "401 Unauthorized"
		explainRefusal(resp, s.credential)
		return resp, nil
	}
	s.accepted.Store(true)
	if resp.StatusCode >= http.StatusMultipleChoices {
		hideToken(resp, s.credential.Token)
	}
	return resp, nil
}
