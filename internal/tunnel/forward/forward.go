// Package forward carries local connections to a ready pod of one target,
// redialling behind them as pods, credentials and API servers come and go.
package forward

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kubemint/kubemint/internal/diagnose"
	"github.com/kubemint/kubemint/internal/kube"
	"github.com/kubemint/kubemint/internal/retry"
	"github.com/kubemint/kubemint/internal/tunnel/pods"
	"github.com/kubemint/kubemint/internal/tunnel/spdy"
)

const (
	// A role or a port may be a moment behind in an apply, and a restarting API
	// server refuses everyone at first.
	finalGrace = 3 * time.Second
	slowNotice = 10 * time.Second
	// A refusal comes at once, and nothing says that a dial succeeded.
	probeWindow = 100 * time.Millisecond
)

// A Forwarder is safe for concurrent use.
type Forwarder struct {
	target  pods.Target
	watcher *pods.Watcher
	watch   func()
	dialer  dialer
	pool    pool
	// current is the UID of the pod in use. A client that writes to one replica
	// expects to read from the same.
	current atomic.Value
	notice  func(error)
}

// New makes no contact until the first connection or check, and stops when ctx
// ends. notice hears of connections that wait long or give up.
func New(ctx context.Context, client *kube.Client, target pods.Target, notice func(error)) *Forwarder {
	f := &Forwarder{target: target, watcher: pods.NewWatcher(client, target), notice: notice}
	f.dialer.client = client
	f.watch = sync.OnceFunc(func() {
		go func() {
			f.watcher.Run(ctx)
			f.pool.drain()
		}()
	})
	return f
}

// Check returns once a ready pod accepts a connection on the port.
func (f *Forwarder) Check(ctx context.Context, patience time.Duration) error {
	w := waiting{patience: patience, slow: func(error) {}, pausing: func() {},
		remedy: "Raise wait, or set it to 0 so that each connection waits instead. If an apply installs the target, `after` also works."}
	return f.reach(ctx, w, func(l *line, stream *spdy.Stream) error {
		_ = stream.CloseWrite()
		select {
		case <-stream.Done():
			f.pool.put(l)
			return nodeFault(stream)
		case <-time.After(probeWindow + l.setup):
			l.Close()
			return nil
		}
	}, discard{})
}

type discard struct{}

func (discard) Write(p []byte) (int, error) { return len(p), nil }
func (discard) CloseWrite() error           { return nil }

// A waiting is how one search for a pod goes about it.
type waiting struct {
	patience time.Duration
	remedy   string      // for when that runs out
	slow     func(error) // hears once why it is taking long
	pausing  func()      // is called before each pause
}

// reach opens a stream to a ready pod and hands it to use, until use returns
// nil. The patience bounds the search, and not use.
func (f *Forwarder) reach(ctx context.Context, w waiting, use func(*line, *spdy.Stream) error, sink spdy.Sink) error {
	f.watch()
	search, cancel := context.WithTimeout(ctx, w.patience)
	defer cancel()
	final, noticeAt := retry.Grace{Period: finalGrace}, time.Now().Add(slowNotice)
	var last error
	for pause := 25 * time.Millisecond; ; pause = min(2*pause, 500*time.Millisecond) {
		view := f.watcher.View()
		err := view.Err
		if err == nil {
			if err = f.attempt(search, view.Ready, use, sink); err == nil {
				return nil
			}
		}
		if last == nil || search.Err() == nil {
			last = err
		}
		if passing := pods.Passing(err); !final.Allows(!passing) && !passing && search.Err() == nil {
			return err
		}
		if time.Now().After(noticeAt) {
			w.slow(last)
			noticeAt = noticeAt.Add(w.patience)
		}
		w.pausing()
		select {
		case <-view.Changed:
		case <-time.After(pause):
		case <-search.Done():
			return diagnose.Failure("%s port %s was not reachable within %s: %w", f.target, f.target.Port, w.patience, last).Fix("%s", w.remedy)
		}
	}
}

func (f *Forwarder) attempt(ctx context.Context, ready []pods.Endpoint, use func(*line, *spdy.Stream) error, sink spdy.Sink) error {
	current := f.current.Load()
	i := max(0, slices.IndexFunc(ready, func(e pods.Endpoint) bool { return e.UID == current }))
	endpoint := ready[i]
	f.current.Store(endpoint.UID)
	l, stream, err := f.open(ctx, endpoint, sink)
	if err == nil {
		if err = use(l, stream); err == nil {
			return nil
		}
	}
	// Its node may be gone while it still counts as ready.
	f.current.CompareAndSwap(endpoint.UID, ready[(i+1)%len(ready)].UID)
	remote := diagnose.Has[spdy.RemoteError](err)
	if code := kube.Code(err); remote || errors.Is(err, spdy.ErrLost) || code == http.StatusNotFound || code == http.StatusBadRequest {
		return pods.NotYet(fmt.Sprintf("pod %s is Ready, but its port %d cannot be reached: %v", endpoint.Pod, endpoint.Port, err))
	}
	return f.target.ExplainRefusal(ctx, f.dialer.client, err)
}

func (f *Forwarder) open(ctx context.Context, to pods.Endpoint, sink spdy.Sink) (*line, *spdy.Stream, error) {
	if l := f.pool.take(to.UID); l != nil {
		// An idle line may have died without a word. Nothing is sent before the
		// node answers, so a new one can take its place.
		brief, cancel := context.WithTimeout(ctx, time.Second+l.setup)
		defer cancel()
		if stream, err := l.Open(brief, to.Port, sink); err == nil {
			return l, stream, nil
		}
		f.pool.drain()
	}
	started := time.Now()
	wire, err := f.dialer.dial(ctx, f.target.PodsPath()+"/"+to.Pod+"/portforward")
	if err != nil {
		return nil, nil, err
	}
	l := &line{Session: spdy.New(wire), podUID: to.UID, started: started, setup: min(time.Since(started), 2*time.Second)}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	stream, err := l.Open(ctx, to.Port, sink)
	return l, stream, err
}
