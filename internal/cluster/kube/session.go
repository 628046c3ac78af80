package kube

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/kubemint/kubemint/credential"
)

// A cluster that is starting refuses good credentials too, and a pod behind its
// proxy may refuse all. These pauses keep either from causing a mint at each request.
const (
	pauseIfNeverAccepted = 10 * time.Second
	pauseIfAccepted      = time.Second
)

// A session is one credential with the connections that may carry it.
type session struct {
	credential credential.Credential
	connections
	started  time.Time
	accepted atomic.Bool // the server has answered it with something other than 401
	dropped  atomic.Bool
}

func (s *session) usable() bool {
	return s != nil && !s.dropped.Load() && (s.credential.RenewAt.IsZero() || time.Now().Before(s.credential.RenewAt))
}

func (s *session) sameCredential(other *session) bool {
	return s.credential.Token == other.credential.Token && s.credential.Certificate == other.credential.Certificate
}

// authenticate returns a copy of header with this credential and no other.
func (s *session) authenticate(header http.Header) http.Header {
	if header = header.Clone(); header == nil {
		header = http.Header{}
	}
	header.Del("Authorization")
	if s.credential.Token != "" {
		header.Set("Authorization", "Bearer "+s.credential.Token)
	}
	if header.Get("User-Agent") == "" {
		header.Set("User-Agent", "kubemint")
	}
	return header
}

// Authenticate gets a credential, unless t holds one. A caller whose request has
// a short deadline calls it first, since a mint or a sign-in has its own.
func (t *Transport) Authenticate(ctx context.Context) error {
	_, err := t.current(ctx)
	return err
}

// Reset makes the next request ask the source again.
func (t *Transport) Reset() {
	if s := t.session.Load(); s != nil {
		s.dropped.Store(true)
	}
}

// CloseIdleConnections closes the connections that carry no request.
func (t *Transport) CloseIdleConnections() {
	if s := t.session.Load(); s != nil {
		s.requests.CloseIdleConnections()
	}
}

func (t *Transport) current(ctx context.Context) (*session, error) {
	if s := t.session.Load(); s.usable() {
		return s, nil
	}
	return t.renew(ctx, nil)
}

// FinishMints lets a mint go on when the request that started it is given up. That suits a proxy,
// whose clients may be less patient than its source is slow. Each source has a deadline of its own.
func (t *Transport) FinishMints() { t.finishMints.Store(true) }

// renew returns a usable session. If refused is set, the server has answered that one with 401.
func (t *Transport) renew(ctx context.Context, refused *session) (*session, error) {
	if !t.finishMints.Load() {
		return t.renewWithin(ctx, refused)
	}
	var next *session
	finished := make(chan error, 1)
	go func() {
		var err error
		next, err = t.renewWithin(context.WithoutCancel(ctx), refused)
		finished <- err
	}()
	select {
	case err := <-finished:
		return next, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (t *Transport) renewWithin(ctx context.Context, refused *session) (*session, error) {
	queued := time.Now()
	select {
	case t.renewing <- struct{}{}:
		defer func() { <-t.renewing }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	old := t.session.Load()
	if old != nil && old == refused {
		t.refuse(ctx, old)
	}
	if old.usable() {
		return old, nil
	}
	if t.failed.After(queued) {
		return nil, t.failure
	}
	next, err := t.newSession(ctx, old)
	if err != nil && ctx.Err() == nil {
		t.failed, t.failure = time.Now(), err
	}
	if err == nil {
		t.session.Store(next)
	}
	return next, err
}

// refuse drops s, here and in the source's cache, unless it is too soon for another mint.
func (t *Transport) refuse(ctx context.Context, s *session) {
	mintedBefore := time.Now()
	switch {
	case s.dropped.Load():
		return
	case s.accepted.Load() && time.Since(t.refused) >= pauseIfAccepted, time.Since(s.started) >= pauseIfNeverAccepted:
	case t.refused.IsZero():
		mintedBefore = t.started // one from the cache may be stale, but one minted for us is not
	default:
		return
	}
	t.refused = time.Now()
	s.dropped.Store(true)
	t.source.Refuse(ctx, s.credential, mintedBefore)
}

func (t *Transport) newSession(ctx context.Context, old *session) (*session, error) {
	c, err := t.source.Credential(ctx)
	if err != nil {
		return nil, mintError{err}
	}
	next := &session{credential: c, started: time.Now()}
	if old != nil && old.credential.Certificate == c.Certificate {
		next.connections = old.connections
		return next, nil
	}
	// A connection speaks for the certificate that it was opened with. Streams on the old ones run on.
	t.CloseIdleConnections()
	next.connections, err = t.target.connect(c)
	return next, err
}
