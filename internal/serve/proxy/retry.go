package proxy

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/retry"
	"github.com/kubemint/kubemint/internal/cluster/kube"
)

// maxBufferedBodies caps the memory that the bodies of requests take together. A request beyond it waits its turn, unread.
const maxBufferedBodies = 64 << 20

// A retrier retries a request until it has a final answer, or its fault has lasted too long.
type retrier struct {
	next   Handler
	config Config
	recent *recent
	clocks clocks
	memory *semaphore.Weighted
	// writing keeps two writes to one object apart, so that neither can take the other's result for its own.
	writing locks
	// changed is when the cluster or our access last changed, or was away.
	changed atomic.Pointer[time.Time]
	// groupListSizes has the length of the last list of groups that was trusted, for each Accept header.
	groupListSizes sync.Map
}

func newRetrier(next Handler, recent *recent, config Config) *retrier {
	r := &retrier{
		next: next, config: config, recent: recent, memory: semaphore.NewWeighted(maxBufferedBodies),
		clocks: clocks{running: map[string]*clock{}, totals: map[string]*total{}},
	}
	if config.NewRights {
		r.changed.Store(new(time.Now()))
	}
	return r
}

// rightsMaySpread reports whether a 401 or 403 may be transient. Its text is the same as that of a final one.
func (r *retrier) rightsMaySpread() bool {
	changed := r.changed.Load()
	return changed != nil && time.Since(*changed) < rightsLimit
}

func (r *retrier) Do(req Request) (*http.Response, error) {
	resp, err := r.carry(req)
	if err != nil && r.config.OnFailure != nil && !req.Optional {
		r.config.OnFailure(req.Context(), err)
	}
	return resp, err
}

func (r *retrier) carry(req Request) (*http.Response, error) {
	size := req.ContentLength
	if req.Body == nil || req.Body == http.NoBody {
		return r.retry(newExchange(r, req, nil))
	}
	if size > kube.MaxRetriedBody || req.Connects() {
		return r.next.Do(req) // it may be a stream
	}
	if size <= 0 {
		size = kube.MaxRetriedBody
	}
	if err := r.memory.Acquire(req.Context(), size); err != nil {
		_ = req.Body.Close()
		return nil, err
	}
	defer r.memory.Release(size)
	req = req.WithContext(req.Context()) // a copy, since its body is replaced
	body, whole, err := kube.BufferBody(req.Request)
	switch {
	case err != nil:
		return nil, err
	case !whole:
		return r.next.Do(req)
	}
	return r.retry(newExchange(r, req, body))
}

// retry is the proxy's one loop that waits.
func (r *retrier) retry(x *exchange) (*http.Response, error) {
	ctx := x.req.Context()
	unlock, err := r.writing.lock(ctx, x.objectPath())
	if err != nil {
		return nil, err
	}
	defer unlock()
	if w := x.write; w != nil {
		if w.path != "" && !w.namesVersion() {
			w.before, w.read = r.recent.before(x.req, w.path)
			x.justRead = w.read
		}
		ended := r.recent.writing(w)
		defer ended()
	}
	last := x.try(ctx)
	if !last.transient {
		r.settled(x.req, last)
		return last.resp, last.err
	}
	if x.req.Once {
		return last.resp, last.err
	}

	start, pauses := time.Now(), retry.NewBackoff(100*time.Millisecond, time.Second)
	ctx, release := r.interruptible(ctx)
	defer release()
	var retried fault
	for since := start; last.transient; {
		left := last.limit - max(r.meet(x.req, last, since), time.Since(start))
		since = time.Now()
		if left <= 0 || !x.mayRetry() || !retry.Sleep(ctx, min(max(pauses.Next(nil), last.pause), left)) {
			break
		}
		retried = last.fault
		next := x.try(ctx)
		if next.err != nil && ctx.Err() != nil {
			break // the fault says more than the interrupt does
		}
		last.discard()
		last = next
	}
	if retried.cause != "" {
		r.clocks.add(retried, time.Since(start))
	}
	if last.transient {
		if took := time.Since(start); last.isWorthAWord(took) && r.isNews(x.req, last.fault, "failed") {
			r.config.Tell(diagnose.Failure("%s %s failed after %s of retries, because %s:\n%w",
				x.req.Method, x.req.URL.Path, took.Round(time.Second), last.cause, last.failure()))
		}
		return x.giveUp(last)
	}
	r.settled(x.req, last)
	return last.resp, last.err
}

func (r *retrier) settled(req Request, last outcome) {
	if last.err == nil {
		r.clocks.pass(req)
	}
}

// meet tells everyone who needs to know of a fault, and returns how long it has lasted.
func (r *retrier) meet(req Request, last outcome, since time.Time) time.Duration {
	f := last.fault
	if f.outage {
		r.changed.Store(new(time.Now()))
	}
	lasted := r.clocks.meet(req, f, since)
	slog.Debug("retrying", "verb", req.Method, "path", req.URL.Path, "because", f.cause, "lasted", lasted.Round(time.Millisecond))
	if lasted >= r.config.QuietFor && f.isWorthAWord(lasted) && r.isNews(req, f, "retrying") {
		r.config.Tell(fmt.Errorf("retrying requests for up to %s, because %s", f.limit, f.cause))
	}
	return lasted
}

// isNews reports whether there is someone to tell of a stage of f who has not been told in this spell of it.
func (r *retrier) isNews(req Request, f fault, stage string) bool {
	return r.config.Tell != nil && !req.Optional && r.clocks.announce(f, stage)
}

// interruptible returns a context that ends at an interrupt, until release is called. The answer's body outlives that call.
func (r *retrier) interruptible(parent context.Context) (ctx context.Context, release func()) {
	ctx, cancel := context.WithCancel(parent)
	released := make(chan struct{})
	go func() {
		select {
		case <-r.config.Interrupt:
			cancel()
		case <-released:
		}
	}()
	return ctx, func() { close(released) }
}
