package cli

import (
	"context"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"
)

// interruptible returns a context that ends on SIGINT or SIGTERM. Listening for
// those takes two threads, so with late set it starts only once something
// waits: a cache hit never does, and leaves nothing to clean up.
func interruptible(late bool) context.Context {
	c := &lateContext{Context: context.Background()}
	c.listen = sync.OnceValue(func() context.Context {
		c.listening.Store(true)
		// Never stopped: that would only delay the exit.
		ctx, _ := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
		return ctx
	})
	if late {
		return c
	}
	return c.listen()
}

type lateContext struct {
	context.Context
	listen    func() context.Context
	listening atomic.Bool
}

func (c *lateContext) Done() <-chan struct{} { return c.listen().Done() }

func (c *lateContext) Err() error {
	if !c.listening.Load() {
		return nil
	}
	return c.listen().Err()
}

// childSignals starts listening for the signals that a running command is to get.
func childSignals() (received <-chan os.Signal, stop func()) {
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGQUIT)
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup, which the child must inherit
		signal.Notify(signals, syscall.SIGHUP)
	}
	return signals, func() { signal.Stop(signals) }
}

// untilHangUp returns a context that also ends when the terminal closes, so that there is time to clean up.
func untilHangUp(ctx context.Context) (context.Context, context.CancelFunc) {
	if signal.Ignored(syscall.SIGHUP) {
		return context.WithCancel(ctx)
	}
	return signal.NotifyContext(ctx, syscall.SIGHUP)
}
