package tunnel

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"time"

	"github.com/kubemint/kubemint/internal/digest"
	"github.com/kubemint/kubemint/internal/fsutil"
	"github.com/kubemint/kubemint/internal/proc"
)

// A Lease is a claim on a background tunnel.
type Lease struct {
	Status Status

	socket string
	claim  claim
}

// Release gives the claim up, and returns how the tunnel stood. It ends if this
// was the last claim.
func (l Lease) Release() Status {
	r, _ := call(context.Background(), l.socket, request{Op: opLeave, Claim: l.claim})
	return r.Status
}

// Start joins or starts a background tunnel, which lives as long as owner or,
// without one, until it is idle. Unless `wait` is 0, it returns once a pod can
// be reached, counting the wait from since.
func (t *Tunnel) Start(ctx context.Context, owner proc.ID, since time.Time) (Lease, error) {
	c := claim{ID: rand.Text(), Owner: owner, Idle: t.spec.Duration(IdleKey, 10*time.Minute), ConnectionWait: t.connectionWait()}
	c.Port, c.Exact = t.localPort()
	lease, err := t.join(ctx, c)
	if err != nil {
		return lease, err
	}
	err = t.await(since, func(wait time.Duration) error {
		_, err := call(ctx, lease.socket, request{Op: opCheck, Wait: wait})
		return err
	})
	if err != nil {
		lease.Release()
	}
	return lease, err
}

// await calls check with what is left of `wait`, unless that was 0.
func (t *Tunnel) await(since time.Time, check func(time.Duration) error) error {
	patience := t.Access.WaitTimeout()
	if patience == 0 {
		return nil
	}
	return check(max(patience-time.Since(since), time.Second).Round(time.Second))
}

func (t *Tunnel) join(ctx context.Context, c claim) (Lease, error) {
	dir, err := socketDir(t.Access.Request().Env)
	if err != nil {
		return Lease{}, err
	}
	// Parallel reads of one tunnel must start one process between them.
	id := t.id()
	locking, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	unlock, err := fsutil.Lock(locking, filepath.Join(dir, id+".lock"))
	if err != nil {
		return Lease{}, fmt.Errorf("another kubemint process is still starting this tunnel: %w", err)
	}
	defer unlock()
	for _, socket := range sockets(dir, id) {
		if lease, err := joinAt(ctx, socket, c); !errors.Is(err, errGone) {
			return lease, err
		}
	}
	port, err := t.spawn(ctx, id)
	if err != nil {
		return Lease{}, err
	}
	return joinAt(ctx, socketPath(dir, id, port), c)
}

func joinAt(ctx context.Context, socket string, c claim) (Lease, error) {
	r, err := call(ctx, socket, request{Op: opJoin, Claim: c})
	if r.Declined {
		err = errGone
	}
	return Lease{Status: r.Status, socket: socket, claim: c}, err
}

// Foreground runs the tunnel in this process until ctx ends or it is stopped.
// It prints the address on out once a pod can be reached.
func (t *Tunnel) Foreground(ctx context.Context, out, messages io.Writer) error {
	// Under a name that nobody joins: Ctrl-C here must not cut off an apply.
	s, ctx, err := t.newServer(ctx, digest.Of(rand.Text())[:idLength])
	if err != nil {
		return err
	}
	s.tell = func(text string) { fmt.Fprint(messages, text) }
	ready := make(chan error, 1)
	go func() {
		err := t.await(time.Now(), func(wait time.Duration) error { return s.check(ctx, wait) })
		if err == nil {
			_, err = fmt.Fprintln(out, s.listener.Addr())
		}
		if ready <- err; err != nil {
			s.cancel()
		}
	}()
	s.run(ctx)
	return <-ready
}
