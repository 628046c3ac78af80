package proxy

import (
	"context"
	"sync"
)

// locks has a lock for each name but the empty one. Waiting for one ends with a context.
type locks struct {
	held sync.Map // a channel for each name, which is closed at the unlock
}

func (l *locks) lock(ctx context.Context, name string) (unlock func(), err error) {
	if name == "" {
		return func() {}, nil
	}
	unlocked := make(chan struct{})
	for {
		other, busy := l.held.LoadOrStore(name, unlocked)
		if !busy {
			return func() {
				l.held.Delete(name)
				close(unlocked)
			}, nil
		}
		select {
		case <-other.(chan struct{}):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
