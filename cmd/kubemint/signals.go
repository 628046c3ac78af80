package main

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
