package portforward

import (
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/kubemint/kubemint/internal/base/retry"
	"github.com/kubemint/kubemint/internal/cluster/kube"
)

// A throttle makes all connections share the pause that an overloaded API server
// asks for. After each pause one of them dials, and the rest follow if it gets through.
type throttle struct {
	mu     sync.Mutex
	last   error // nil while the server takes dials
	until  time.Time
	pauses *retry.Backoff
}

func throttled(err error) bool {
	asked, ok := errors.AsType[retry.Throttled](err)
	return ok && asked.RetryAfter() > 0 || kube.Code(err) == http.StatusTooManyRequests
}

// admit returns the server's last throttling error, unless the caller may dial.
func (t *throttle) admit() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.last == nil {
		return nil
	}
	if time.Now().Before(t.until) {
		return t.last
	}
	t.until = time.Now().Add(dialTimeout) // or until this caller records its outcome
	return nil
}

// record takes the outcome of a dial.
func (t *throttle) record(err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !throttled(err) {
		t.last = nil
		return
	}
	if t.last == nil {
		t.pauses = retry.NewBackoff(100*time.Millisecond, 2*time.Second)
	}
	t.last = err
	t.until = time.Now().Add(t.pauses.Next(err))
}
