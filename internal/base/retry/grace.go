package retry

import "time"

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
