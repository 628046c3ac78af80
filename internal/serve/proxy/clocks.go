package proxy

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"
)

const (
	// A fault that has not been seen for this long is over, though no request has shown it.
	forgetAfter = 5 * time.Minute
	// A routine fault is reported once it has lasted this long.
	routineFor = 5 * time.Second
	// anyOutage is the key of the clock that all outages share.
	anyOutage = ""
)

// clocks say how long each cause has lasted, so that a lasting fault costs one wait and not one for each object.
// A clock runs only while some request is being retried, since nothing is known of the time in between.
type clocks struct {
	mu      sync.Mutex
	running map[string]*clock
	totals  map[string]*total
}

type clock struct {
	lasted time.Duration
	last   time.Time // up to when lasted has been counted
	// met holds the kinds of request that the cause has stopped. The success of one of them ends it.
	met       map[string]bool
	announced map[string]bool // by cause and stage
}

type total struct {
	requests int
	longest  time.Duration
	routine  bool
}

func kindOf(req Request) string {
	t := req.Target()
	return fmt.Sprint(req.Method, " ", t.GroupResource(), " ", t.Namespace)
}

// meet notes that req has met f ever since a time, and returns how long f has lasted.
func (c *clocks) meet(req Request, f fault, since time.Time) time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	key := f.clockKey()
	running := c.running[key]
	if running == nil || time.Since(running.last) > forgetAfter {
		running = &clock{last: since, met: map[string]bool{}, announced: map[string]bool{}}
		c.running[key] = running
	}
	running.lasted += min(time.Since(since), time.Since(running.last))
	running.last = time.Now()
	running.met[kindOf(req)] = true
	return running.lasted
}

func (f fault) clockKey() string {
	if f.outage {
		return anyOutage
	}
	return f.cause
}

// announce reports true once for each stage of each spell of a cause.
func (c *clocks) announce(f fault, stage string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	running := c.running[f.clockKey()]
	if running == nil {
		return true // another request has got through just now
	}
	isNews := !running.announced[f.cause+stage]
	running.announced[f.cause+stage] = true
	return isNews
}

// pass notes that req got a final answer. Any such answer ends an outage.
func (c *clocks) pass(req Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.running) == 0 {
		return
	}
	kind := kindOf(req)
	maps.DeleteFunc(c.running, func(key string, running *clock) bool { return key == anyOutage || running.met[kind] })
}

// add counts one request that was retried because of f.
func (c *clocks) add(f fault, retried time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	sum := c.totals[f.cause]
	if sum == nil {
		sum = &total{routine: f.routine}
		c.totals[f.cause] = sum
	}
	sum.requests++
	sum.longest = max(sum.longest, retried)
}

func (c *clocks) summary() (lines []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, cause := range slices.Sorted(maps.Keys(c.totals)) {
		sum := c.totals[cause]
		if sum.routine && sum.longest < routineFor {
			continue
		}
		requests := "1 request for"
		if sum.requests > 1 {
			requests = fmt.Sprint(sum.requests, " requests for up to")
		}
		lines = append(lines, fmt.Sprintf("%s %s, because %s", requests, sum.longest.Round(100*time.Millisecond), cause))
	}
	return lines
}
