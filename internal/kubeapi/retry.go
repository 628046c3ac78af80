package kubeapi

import (
	"context"
	"time"
)

// Retry calls try until it succeeds, again says that its error is final, or ctx
// ends. It returns the last error that the end of ctx did not cause.
func Retry(ctx context.Context, again func(error) bool, try func() error) error {
	var last error
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, 500*time.Millisecond) {
		err := try()
		if err == nil {
			return nil
		}
		if last == nil || ctx.Err() == nil {
			last = err
		}
		if ctx.Err() != nil || !again(err) {
			return last
		}
		select {
		case <-ctx.Done():
			return last
		case <-time.After(pause):
		}
	}
}

// A Grace puts up with one kind of fault for a short while.
type Grace struct {
	Period time.Duration
	since  time.Time
}

// Allows reports whether the fault is present and still young. An attempt
// without the fault starts the period anew.
func (g *Grace) Allows(present bool) bool {
	if !present {
		g.since = time.Time{}
		return false
	}
	if g.since.IsZero() {
		g.since = time.Now()
	}
	return time.Since(g.since) < g.Period
}
