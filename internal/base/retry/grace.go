package retry

import "time"

// A Grace tolerates one kind of failure for a short while.
type Grace struct {
	Period time.Duration
	since  time.Time
}

// Allows reports whether the failure is present, and began less than Period ago. An attempt
// without the failure starts the period anew.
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
