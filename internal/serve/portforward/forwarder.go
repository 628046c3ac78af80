// Package portforward carries local connections to a pod of one target. It dials
// again behind them as pods, credentials and API servers come and go.
package portforward

import (
	"context"
	"errors"
	"fmt"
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
	// refusalGrace is how long a final-looking error is retried. A role or a port may
	// be a moment behind in an apply, and a restarting API server refuses everyone at first.
	refusalGrace = 3 * time.Second
	// slowAfter is how long a connection waits before that is reported.
	slowAfter = 10 * time.Second
	// probeWindow is how long a check waits for a refusal. Nothing says that a dial succeeded.
	probeWindow = 100 * time.Millisecond
)

// A Forwarder is safe for concurrent use.
type Forwarder struct {
	client *kube.Client
	target pods.Target
	report func(error)

	view     func() *pods.View
	dial     func(ctx context.Context, path string) (io.ReadWriteCloser, error)
	throttle throttle
	pool     pool
	// current is the UID of the pod in use. A client that writes to one replica
	// expects to read from the same.
	current atomic.Value
}

// New makes no contact until the first connection or check, and stops when ctx
// ends. report hears of connections that wait long or fail.
func New(ctx context.Context, client *kube.Client, target pods.Target, report func(error)) *Forwarder {
	f := &Forwarder{client: client, target: target, report: report, dial: (&dialer{client: client}).dial}
	context.AfterFunc(ctx, f.pool.reset)
	watcher := pods.NewWatcher(client, target)
	start := sync.OnceFunc(func() { go watcher.Run(ctx) })
	f.view = func() *pods.View {
		start()
		return watcher.View()
	}
	return f
}

// Reset makes every new connection authenticate afresh. Open ones go on.
func (f *Forwarder) Reset() {
	f.client.Reset()
	f.pool.reset()
}

// Check returns once a pod accepts a connection on the port.
func (f *Forwarder) Check(ctx context.Context, timeout time.Duration) error {
	return f.connect(ctx, request{
		timeout: timeout,
		remedy:  "Raise wait, or set it to 0 so that each connection waits instead. If an apply installs the target, `after` also works.",
		sink:    discard{},
		use:     f.probe,
		waiting: func(error) {},
	})
}

func (f *Forwarder) probe(s *session, stream *spdy.Stream) error {
	_ = stream.CloseWrite()
	select {
	case <-stream.Done():
		f.pool.put(s)
		return nodeFault(stream)
	case <-time.After(probeWindow + s.latency):
		s.Close()
		return nil
	}
}

type discard struct{}

func (discard) Write(p []byte) (int, error) { return len(p), nil }
func (discard) CloseWrite() error           { return nil }

// A request asks for a stream to a pod.
type request struct {
	timeout time.Duration // bounds the search for a pod, and not use
	remedy  string        // for when that runs out
	sink    spdy.Sink
	use     func(*session, *spdy.Stream) error // an error makes the search go on
	waiting func(reason error)                 // is called before each pause
}

// connect opens streams and hands them to r.use, until that returns nil.
func (f *Forwarder) connect(ctx context.Context, r request) error {
	ctx, cancel := context.WithTimeout(ctx, r.timeout)
	defer cancel()
	grace := retry.Grace{Period: refusalGrace}
	pauses := retry.NewBackoff(25*time.Millisecond, 500*time.Millisecond)
	var last error
	for {
		view := f.view()
		err := view.Err
		if err == nil {
			err = f.attempt(ctx, view.Endpoints, r)
		}
		if err == nil {
			return nil
		}
		if last == nil || ctx.Err() == nil {
			last = err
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
			return diagnose.Failure("%s port %s was not reachable within %s: %w", f.target, f.target.Port, r.timeout, last).Fix("%s", r.remedy)
		}
	}
}

func (f *Forwarder) attempt(ctx context.Context, endpoints []pods.Endpoint, r request) error {
	current := f.current.Load()
	i := max(0, slices.IndexFunc(endpoints, func(e pods.Endpoint) bool { return e.UID == current }))
	endpoint := endpoints[i]
	f.current.Store(endpoint.UID)
	s, stream, err := f.open(ctx, endpoint, r.sink)
	if err == nil {
		err = r.use(s, stream)
	}
	if err == nil {
		return nil
	}
	// A pod's node may be gone while it still counts as Ready.
	if !errors.Is(ctx.Err(), context.Canceled) && !aboutTheCaller(err) {
		f.current.CompareAndSwap(endpoint.UID, endpoints[(i+1)%len(endpoints)].UID)
	}
	if !aboutThePod(err) {
		return f.target.ExplainRefusal(ctx, f.client, err)
	}
	state := "running"
	if endpoint.Ready {
		state = "Ready"
	}
	return pods.PendingError(fmt.Sprintf("pod %s is %s, but its port %d cannot be reached: %v", endpoint.Pod, state, endpoint.Port, err))
}

func (f *Forwarder) open(ctx context.Context, to pods.Endpoint, sink spdy.Sink) (*session, *spdy.Stream, error) {
	if s := f.pool.take(to.UID); s != nil {
		// An idle session may have died without a word. Nothing is sent before the
		// node answers, so a new one can take its place.
		stream, err := s.open(ctx, time.Second+s.latency, to.Port, sink)
		if err == nil {
			return s, stream, nil
		}
		f.pool.reset()
	}
	if err := f.throttle.admit(); err != nil {
		return nil, nil, err
	}
	s := &session{podUID: to.UID, started: time.Now(), generation: f.pool.generation.Load()}
	wire, err := f.dial(ctx, f.target.PodsPath()+"/"+to.Pod+"/portforward")
	f.throttle.record(err)
	if err != nil {
		return nil, nil, err
	}
	s.Session = spdy.New(wire)
	s.latency = min(time.Since(s.started), 2*time.Second)
	stream, err := s.open(ctx, dialTimeout, to.Port, sink)
	return s, stream, err
}
