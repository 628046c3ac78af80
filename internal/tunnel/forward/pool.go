package forward

import (
	"slices"
	"sync"
	"time"

	"github.com/kubemint/kubemint/internal/tunnel/spdy"
)

const (
	maxIdle = 16 // above Terraform's ten operations at once
	// A session is authorised only when it starts, so none is reused for long.
	maxAge = 5 * time.Minute
)

// A line is a session to one pod.
type line struct {
	*spdy.Session
	podUID  string
	started time.Time
	setup   time.Duration // how long dialling it took
}

// A pool holds the lines that no connection is using.
type pool struct {
	mu   sync.Mutex
	idle []*line
}

// take returns the most recently used line to the pod, or nil. It closes the
// lines that it passes over.
func (p *pool) take(podUID string) *line {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.idle) > 0 {
		l := p.idle[len(p.idle)-1]
		p.idle = slices.Delete(p.idle, len(p.idle)-1, len(p.idle))
		if l.podUID == podUID && l.Reusable() && time.Since(l.started) < maxAge {
			return l
		}
		go l.Close()
	}
	return nil
}

func (p *pool) put(l *line) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !l.Reusable() || len(p.idle) == maxIdle {
		go l.Close()
		return
	}
	p.idle = append(p.idle, l)
}

// drain closes every idle line.
func (p *pool) drain() { p.take("") }
