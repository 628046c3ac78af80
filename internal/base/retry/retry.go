// Package retry is the program's one backoff policy: pauses that double up to a
// limit, with jitter, and never shorter than a server's Retry-After.
package retry

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// jitter is the share by which a pause varies, so that callers who failed together do not return together.
const jitter = 0.25

// A Throttled error carries the pause that a server asked for, or 0.
type Throttled interface {
	error
	RetryAfter() time.Duration
}

// A Backoff gives the pauses between the tries of one operation. It is not safe for concurrent use.
type Backoff struct{ pauses backoff.ExponentialBackOff }

// NewBackoff returns pauses that start at first and stop growing at longest.
func NewBackoff(first, longest time.Duration) *Backoff {
	return &Backoff{backoff.ExponentialBackOff{InitialInterval: first, MaxInterval: longest, Multiplier: 2, RandomizationFactor: jitter}}
}

// Next returns the pause after a try that failed with err, which may be nil.
func (b *Backoff) Next(err error) time.Duration {
	pause := b.pauses.NextBackOff()
	throttled, ok := errors.AsType[Throttled](err)
	if !ok {
		return pause
	}
	asked := throttled.RetryAfter()
	return max(pause, asked+time.Duration(rand.Float64()*jitter*float64(asked)))
}

// Reset makes the next pause the first again.
func (b *Backoff) Reset() { b.pauses.Reset() }

// Do calls try until it succeeds, again says that its error is final, or ctx
// ends. It returns the last error that the end of ctx did not cause.
func Do(ctx context.Context, again func(error) bool, try func() error) error {
	pauses := NewBackoff(50*time.Millisecond, 500*time.Millisecond)
	var last error
	for {
		err := try()
		if err == nil {
			return nil
		}
		if last == nil || ctx.Err() == nil {
			last = err
		}
		if ctx.Err() != nil || !again(err) || !Sleep(ctx, pauses.Next(err)) {
			return last
		}
	}
}

// Sleep reports whether d passed before ctx ended.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
