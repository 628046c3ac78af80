package retry_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubemint/kubemint/internal/base/retry"
)

type throttled time.Duration

func (throttled) Error() string               { return "429" }
func (t throttled) RetryAfter() time.Duration { return time.Duration(t) }

func TestPausesDoubleWithJitterAndHonourRetryAfter(t *testing.T) {
	seen := map[time.Duration]bool{}
	for range 50 {
		b := retry.NewBackoff(time.Second, 4*time.Second)
		for _, want := range []time.Duration{time.Second, 2 * time.Second, 4 * time.Second, 4 * time.Second} {
			if got := b.Next(nil); (got - want).Abs() > want/4 {
				t.Fatalf("a pause of %s, want about %s", got, want)
			}
		}
		pause := b.Next(fmt.Errorf("wrapped: %w", throttled(time.Minute)))
		if pause < time.Minute || pause > 75*time.Second {
			t.Fatalf("a pause of %s after Retry-After: 60", pause)
		}
		seen[pause] = true
	}
	if len(seen) < 40 {
		t.Errorf("50 callers have only %d different pauses", len(seen))
	}
}

func TestDoReturnsTheFaultAndNotTheDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 9*time.Second)
		defer cancel()
		tries := 0
		err := retry.Do(ctx, func(error) bool { return true }, func() error {
			tries++
			return throttled(5 * time.Second)
		})
		if tries != 2 || !errors.Is(err, throttled(5*time.Second)) {
			t.Errorf("%d tries and %v", tries, err)
		}
	})
}

func TestAGraceStartsAnewOnceTheFaultIsGone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := retry.Grace{Period: time.Second}
		first := g.Allows(true)
		time.Sleep(time.Second)
		if !first || g.Allows(true) || g.Allows(false) || !g.Allows(true) {
			t.Error("want a fault allowed at first, not after its period, and again when it is new")
		}
	})
}
