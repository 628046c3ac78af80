package endpoint

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/kubemint/kubemint/internal/base/retry"
	"github.com/kubemint/kubemint/internal/cluster/kube"
)

// maxHeldBodies caps the memory that the bodies of requests take together. A request beyond it waits its turn, unread.
const maxHeldBodies = 64 << 20

// hold repeats a request until it has a final answer, or its fault has lasted too long.
type hold struct {
	next   http.RoundTripper
	config Config
	clocks clocks
	memory *semaphore.Weighted
	// writing keeps two writes to one object apart, so that neither can take the other's result for its own.
	writing locks
	// changed is when the cluster or our access last changed, or was away.
	changed atomic.Pointer[time.Time]
	// groupListSizes has the length of the last list of groups that was trusted, for each Accept header.
	groupListSizes sync.Map
}

func newHold(next http.RoundTripper, config Config) *hold {
	h := &hold{
		next: next, config: config, memory: semaphore.NewWeighted(maxHeldBodies),
		clocks: clocks{running: map[string]*clock{}, totals: map[string]*total{}},
	}
	if config.NewRights {
		h.changed.Store(new(time.Now()))
	}
	return h
}

// rightsMaySpread reports whether a 401 or 403 may yet pass. Its text is the same as that of a final one.
func (h *hold) rightsMaySpread() bool {
	changed := h.changed.Load()
	return changed != nil && time.Since(*changed) < rightsLimit
}

func (h *hold) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := h.carry(req)
	if err != nil && h.config.OnFailure != nil {
		h.config.OnFailure(req.Context(), err)
	}
	return resp, err
}

func (h *hold) carry(req *http.Request) (*http.Response, error) {
	size := req.ContentLength
	if req.Body == nil || req.Body == http.NoBody {
		return h.repeat(newExchange(h, req, nil))
	}
	if size > kube.MaxRepeatedBody || Connects(req) {
		return h.next.RoundTrip(req) // it may be a stream
	}
	if size <= 0 {
		size = kube.MaxRepeatedBody
	}
	if err := h.memory.Acquire(req.Context(), size); err != nil {
		_ = req.Body.Close()
		return nil, err
	}
	defer h.memory.Release(size)
	body, err := io.ReadAll(io.LimitReader(req.Body, kube.MaxRepeatedBody+1))
	if len(body) > kube.MaxRepeatedBody {
		req = req.WithContext(req.Context())
		req.Body = kube.Prepend(body, req.Body)
		return h.next.RoundTrip(req)
	}
	_ = req.Body.Close()
	if err != nil {
		return nil, fmt.Errorf("read the request: %w", err)
	}
	return h.repeat(newExchange(h, req, body))
}

// repeat is the endpoint's one loop that waits.
func (h *hold) repeat(x *exchange) (*http.Response, error) {
	ctx := x.req.Context()
	unlock, err := h.writing.lock(ctx, x.objectPath())
	if err != nil {
		return nil, err
	}
	defer unlock()
	last := x.try(ctx)
	if !last.passing {
		h.settled(x.req, last)
		return last.resp, last.err
	}

	start, pauses := time.Now(), retry.NewBackoff(100*time.Millisecond, time.Second)
	ctx, release := h.interruptible(ctx)
	defer release()
	var held fault
	for since := start; last.passing; {
		left := last.limit - max(h.meet(x.req, last.fault, since), time.Since(start))
		since = time.Now()
		if left <= 0 || !x.mayRepeat() || !retry.Sleep(ctx, min(max(pauses.Next(nil), last.pause), left)) {
			break
		}
		held = last.fault
		next := x.try(ctx)
		if next.err != nil && ctx.Err() != nil {
			break // the fault says more than the interrupt does
		}
		last.discard()
		last = next
	}
	if held.cause != "" {
		h.clocks.add(held, time.Since(start))
	}
	if last.passing {
		return x.giveUp(last)
	}
	h.settled(x.req, last)
	return last.resp, last.err
}

func (h *hold) settled(req *http.Request, last outcome) {
	if last.err == nil {
		h.clocks.pass(req)
	}
}

// meet tells everyone who needs to know of f, and returns how long it has lasted.
func (h *hold) meet(req *http.Request, f fault, since time.Time) time.Duration {
	if f.outage {
		h.changed.Store(new(time.Now()))
	}
	lasted, news := h.clocks.meet(req, f, since)
	slog.Debug("holding", "verb", req.Method, "path", req.URL.Path, "because", f.cause, "lasted", lasted.Round(time.Millisecond))
	if news && f.limit > 0 && h.config.OnHold != nil {
		h.config.OnHold(f.cause)
	}
	return lasted
}

// interruptible returns a context that ends at an interrupt, until release is called. The answer's body outlives that call.
func (h *hold) interruptible(parent context.Context) (ctx context.Context, release func()) {
	ctx, cancel := context.WithCancel(parent)
	released := make(chan struct{})
	go func() {
		select {
		case <-h.config.Interrupt:
			cancel()
		case <-released:
		}
	}()
	return ctx, func() { close(released) }
}
