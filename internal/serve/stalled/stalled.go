// Package stalled finds out why a wait has timed out. The providers say only "context deadline exceeded",
// although the objects that they have been polling say what is wrong.
package stalled

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/kubemint/kubemint/internal/serve/proxy"
)

const (
	// A client is waiting for an object once it has read it this often with no write in between. A create is followed by two reads.
	pollReads = 3
	// Of the objects that are waited for, so many of the latest are read again, and so many of those are explained.
	maxRead, maxExplained = 20, 4
	// maxTracked bounds the memory of an endpoint that serves for days.
	maxTracked = 1000
	// timeout is within the two seconds that an engine gives a provider to exit.
	timeout = 1500 * time.Millisecond
)

// A Tracker notes which objects its clients are waiting for. The zero value is ready, and is safe for concurrent use.
type Tracker struct {
	mu    sync.Mutex
	polls map[string]*poll // by the object's path
}

type poll struct {
	next  proxy.Handler
	get   proxy.Request
	reads int
	last  time.Time
}

// Track returns next, watched by t.
func (t *Tracker) Track(next proxy.Handler) proxy.Handler {
	return proxy.HandlerFunc(func(req proxy.Request) (*http.Response, error) {
		t.note(next, req)
		return next.Do(req)
	})
}

func (t *Tracker) note(next proxy.Handler, req proxy.Request) {
	target, path, reads := req.Target(), req.URL.Path, 1
	if name := req.WatchedName(); name != "" {
		path, reads = path+"/"+name, pollReads
	} else if target.Name == "" || target.Subresource != "" {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if !req.IsRead() {
		delete(t.polls, path)
		return
	}
	if t.polls == nil {
		t.polls = map[string]*poll{}
	}
	if len(t.polls) == 2*maxTracked {
		for _, old := range t.latest()[maxTracked:] {
			delete(t.polls, old.get.URL.Path)
		}
	}
	if t.polls[path] == nil {
		t.polls[path] = &poll{next: next, get: req.Get(path).AsOptional()}
	}
	t.polls[path].reads += reads
	t.polls[path].last = time.Now()
}

// latest returns the polls, the most recent first. The caller holds mu.
func (t *Tracker) latest() []*poll {
	return slices.SortedFunc(maps.Values(t.polls), func(a, b *poll) int { return b.last.Compare(a.last) })
}

// Explain returns a note for each object that has been waited for since the last call, and is still not ready or not gone.
func (t *Tracker) Explain() []error {
	t.mu.Lock()
	waits := slices.DeleteFunc(t.latest(), func(p *poll) bool { return p.reads < pollReads })
	t.polls = nil
	t.mu.Unlock()

	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	notes := make([]error, min(len(waits), maxRead))
	var reading sync.WaitGroup
	for i := range notes {
		reading.Go(func() { notes[i] = reader{waits[i].next, waits[i].get.WithContext(ctx)}.explain() })
	}
	reading.Wait()
	notes = slices.DeleteFunc(notes, func(note error) bool { return note == nil })
	return notes[:min(len(notes), maxExplained)]
}
