package portforward

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kubemint/kubemint/internal/serve/portforward/spdy"
)

const (
	maxIdle = 16 // above Terraform's ten operations at once
	// A session is authorised only when it starts, so none is reused for long.
	maxAge = 5 * time.Minute
)

// A session is an upgraded request to one pod. It carries one connection at a time.
type session struct {
	*spdy.Session
	podUID     string
	started    time.Time
	latency    time.Duration // how long dialling it took
	generation int64         // the pool's, when the dial began
}

func (s *session) open(ctx context.Context, timeout time.Duration, port int, sink spdy.Sink) (*spdy.Stream, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return s.Open(ctx, port, sink)
}

// A pool holds the sessions that no connection is using.
type pool struct {
	mu         sync.Mutex
	idle       []*session
	generation atomic.Int64 // counts the resets
}

// take returns the most recently used session to the pod, or nil. It closes
// those that it passes over.
func (p *pool) take(podUID string) *session {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.idle) > 0 {
		last := len(p.idle) - 1
		s := p.idle[last]
		p.idle = slices.Delete(p.idle, last, last+1)
		if s.podUID == podUID && s.Reusable() && time.Since(s.started) < maxAge {
			return s
		}
		go s.Close()
	}
	return nil
}

func (p *pool) put(s *session) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !s.Reusable() || len(p.idle) == maxIdle || s.generation != p.generation.Load() {
		go s.Close()
		return
	}
	p.idle = append(p.idle, s)
}

// reset closes the idle sessions now, and the busy ones when they come back.
func (p *pool) reset() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.generation.Add(1)
	for _, s := range p.idle {
		go s.Close()
	}
	p.idle = nil
}
