// Package portforward carries local connections to a pod of one target. It dials
// again behind them as pods, credentials and API servers come and go.
package portforward

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/retry"
	"github.com/kubemint/kubemint/internal/cluster/kube"
	"github.com/kubemint/kubemint/internal/serve/portforward/pods"
	"github.com/kubemint/kubemint/internal/serve/portforward/spdy"
)

const (
	// finalErrorGrace is how long an error that looks final is retried. A role or a port may
	// be a moment behind in an apply, and a restarting API server refuses everyone at first.
	finalErrorGrace = 3 * time.Second
	// slowAfter is how long a connection waits before that is reported.
	slowAfter = 10 * time.Second
	// probeWindow is how long a check waits for the node to report a failed dial. The protocol has no message for success.
	probeWindow = 100 * time.Millisecond
	// reuseTimeout is how long a connection waits for a session that exists, before it gets another.
	reuseTimeout = 2 * time.Second
)

var errNotOpened = errors.New("the API server or the node was too slow to open a port-forward")

// A Forwarder is safe for concurrent use.
type Forwarder struct {
	// Waiting, if set before the first Check, hears each reason that a Check waits for.
	Waiting func(reason error)

	client *kube.Client
	target pods.Target
	report func(error)

	view         func() *pods.View
	startSession func(*session)
	dialer       dialer
	throttle     throttle
	pool         pool
	podWatchers  podWatchers
	// current is the UID of the pod in use. A client that writes to one replica
	// expects to read from the same.
	current atomic.Value
}

// New makes no contact until the first connection or check, and stops when ctx
// ends. report hears of connections that wait long or fail.
func New(ctx context.Context, client *kube.Client, target pods.Target, report func(error)) *Forwarder {
	f := &Forwarder{client: client, target: target, report: report, dialer: dialer{client: client}}
	f.podWatchers.byUID = map[string]*podWatcher{}
	watcher := pods.NewWatcher(client, target)
	start := sync.OnceFunc(func() { go watcher.Run(ctx) })
	f.view = func() *pods.View {
		start()
		return watcher.View()
	}
	// Several connections may wait for one dial, so it does not end with the first of them.
	f.startSession = func(s *session) { go f.runSession(ctx, s) }
	return f
}

// Reset makes every new connection authenticate afresh. Open ones go on.
func (f *Forwarder) Reset() {
	f.client.Reset()
	f.pool.reset()
}

// Check returns once a pod accepts a connection on the port.
func (f *Forwarder) Check(ctx context.Context, timeout time.Duration) error {
	told := map[string]bool{pods.ErrNoView.Error(): true}
	return f.connect(ctx, request{
		timeout: timeout,
		remedy:  "Raise wait, or set it to 0 so that each connection waits instead. If an apply installs the target, `after` also works.",
		use:     awaitDialFailure,
		waiting: func(reason error) {
			if f.Waiting != nil && pods.Retryable(reason) && !told[reason.Error()] {
				told[reason.Error()] = true
				f.Waiting(reason)
			}
		},
	})
}

func awaitDialFailure(l openStream) error {
	select {
	case <-l.stream.Done():
		return nodeError(l.stream)
	case <-time.After(probeWindow + l.session.latency):
		return nil
	}
}

// A request asks for a stream to a pod.
type request struct {
	timeout time.Duration          // bounds the search for a pod, and not use
	remedy  string                 // for when that runs out
	sink    spdy.Sink              // nil for a probe
	use     func(openStream) error // an error makes the search go on
	waiting func(reason error)     // is called before each pause
}

// An openStream is a stream to a pod, with the session that carries it.
type openStream struct {
	session *session
	stream  *spdy.Stream
	release func() // gives the session back to the pool; it may be called again
}

// connect opens streams and hands them to r.use, until that returns nil.
func (f *Forwarder) connect(ctx context.Context, r request) error {
	ctx, cancel := context.WithTimeout(ctx, r.timeout)
	defer cancel()
	grace := retry.Grace{Period: finalErrorGrace}
	pauses := retry.NewBackoff(25*time.Millisecond, 500*time.Millisecond)
	var last error
	attempted := false // last came from a pod, which says more than a later attempt that only timed out
	for {
		view := f.view()
		err := view.Err
		if err == nil {
			err = f.attempt(ctx, view.Endpoints, r)
		}
		if err == nil {
			return nil
		}
		if !attempted || ctx.Err() == nil {
			last, attempted = err, view.Err == nil
		}
		final := !pods.Retryable(err)
		inGrace := grace.Allows(final)
		if final && !inGrace && ctx.Err() == nil {
			return err
		}
		r.waiting(last)
		select {
		case <-view.Changed:
		case <-time.After(pauses.Next(nil)): // the watcher and the throttle honour Retry-After for everyone
		case <-ctx.Done():
			return f.timedOut(r, last)
		}
	}
}

func (f *Forwarder) timedOut(r request, last error) error {
	err := diagnose.Failure("%s port %s was not reachable within %s: %w", f.target, f.target.Port, r.timeout, last)
	if diagnose.Has[pods.PendingError](last) && diagnose.Explain(last).Remedy != "" {
		return err // a longer wait is not what it needs
	}
	return err.Fix("%s", r.remedy)
}

func (f *Forwarder) attempt(ctx context.Context, endpoints []pods.Endpoint, r request) error {
	current := f.current.Load()
	i := max(0, slices.IndexFunc(endpoints, func(e pods.Endpoint) bool { return e.UID == current }))
	endpoint := endpoints[i]
	f.current.Store(endpoint.UID)
	l, err := f.open(ctx, endpoint, r.sink)
	if err == nil {
		err = r.use(l)
		l.release()
	}
	if err == nil {
		return nil
	}
	// A pod's node may be gone while it still counts as Ready.
	if !errors.Is(ctx.Err(), context.Canceled) && !aboutTheCaller(err) {
		f.current.CompareAndSwap(endpoint.UID, endpoints[(i+1)%len(endpoints)].UID)
	}
	if !aboutThePod(err) {
		return f.target.ExplainForbidden(ctx, f.client, err)
	}
	return unreachable(endpoint, err)
}

// open tries the pool's sessions until one works, or a new one has failed. A session may have died or
// stalled without a word. Nothing is sent before the node answers, so another can take its place.
func (f *Forwarder) open(ctx context.Context, to pods.Endpoint, sink spdy.Sink) (openStream, error) {
	for {
		s, isNew := f.pool.take(to)
		reused := s.ready()
		if isNew {
			f.startSession(s)
		}
		l, err := f.openOn(ctx, s, reused, to.Port, sink)
		if atSessionLimit(err) {
			if shared := f.pool.share(to); shared != nil {
				return f.openOn(ctx, shared, true, to.Port, sink)
			}
		}
		if err == nil || !reused || s.err != nil || ctx.Err() != nil {
			return l, err
		}
		f.pool.dropIdle()
	}
}

// openOn opens a stream on a session that was taken from the pool, and gives the session back if that fails.
func (f *Forwarder) openOn(ctx context.Context, s *session, reused bool, port int, sink spdy.Sink) (openStream, error) {
	release := sync.OnceFunc(func() { f.pool.release(s) })
	stream, err := s.open(ctx, reused, port, sink)
	if err != nil {
		release()
		return openStream{}, err
	}
	return openStream{session: s, stream: stream, release: release}, nil
}

func (s *session) open(ctx context.Context, reused bool, port int, sink spdy.Sink) (*spdy.Stream, error) {
	select {
	case <-s.dialled:
	case <-ctx.Done():
		return nil, errNotOpened
	}
	if s.err != nil {
		return nil, s.err
	}
	timeout := dialTimeout
	if reused {
		timeout = reuseTimeout + s.latency
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	stream, err := s.Open(ctx, port, sink)
	if err != nil && ctx.Err() != nil {
		return nil, errNotOpened
	}
	return stream, err
}

// runSession dials s, and guards it until it ends.
func (f *Forwarder) runSession(ctx context.Context, s *session) {
	start := time.Now()
	var wire io.ReadWriteCloser
	if s.err = f.throttle.admit(); s.err == nil {
		wire, s.err = f.dialer.dial(ctx, f.target.PodsPath()+"/"+s.to.Pod+"/portforward")
		f.throttle.record(s.err)
	}
	if s.err != nil {
		close(s.dialled)
		return
	}
	s.Session, s.latency = spdy.New(wire), min(time.Since(start), 2*time.Second)
	close(s.dialled)
	f.guard(ctx, s)
}
