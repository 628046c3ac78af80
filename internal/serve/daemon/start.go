package daemon

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/kubemint/kubemint/internal/base/fsutil"
	"github.com/kubemint/kubemint/internal/base/proc"
)

// Start joins a background daemon, or starts one with cmd. The lease lasts as
// long as owner or, without one, until the daemon is idle. c.Wait counts from since.
func (c Config) Start(ctx context.Context, cmd Command, owner proc.ID, since time.Time) (Lease, error) {
	lease, err := c.join(ctx, cmd, terms{
		ID: rand.Text(), Owner: owner, IdleTimeout: c.IdleTimeout,
		ConnectionWait: c.ConnectionWait, Port: c.Port, CredentialKey: c.CredentialKey,
	})
	if err != nil || c.Wait == 0 {
		return lease, err
	}
	left := max(c.Wait-time.Since(since), time.Second).Round(time.Second)
	if _, err := call(ctx, lease.socket, request{Op: opCheck, Wait: left}); err != nil {
		lease.Release()
		return Lease{}, err
	}
	return lease, nil
}

func (c Config) join(ctx context.Context, cmd Command, t terms) (Lease, error) {
	dir, err := socketDir(c.Env)
	if err != nil {
		return Lease{}, err
	}
	name := socketName(c.ID)
	// Parallel reads of one tunnel must start one process between them.
	locking, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	unlock, err := fsutil.Lock(locking, filepath.Join(dir, name+".lock"))
	if errors.Is(err, context.DeadlineExceeded) {
		return Lease{}, fmt.Errorf("another kubemint process is still starting this tunnel: %w", err)
	}
	if err != nil {
		return Lease{}, fmt.Errorf("cannot lock the tunnel: %w", err)
	}
	defer unlock()
	for _, socket := range sockets(dir, name) {
		lease, err := joinAt(ctx, socket, t)
		if !errors.Is(err, errGone) {
			return lease, err
		}
	}
	port, err := spawn(ctx, c.Env, cmd.Args, launch{Dir: dir, Name: name, Input: cmd.Input})
	if err != nil {
		return Lease{}, err
	}
	return joinAt(ctx, socketPath(dir, name, port), t)
}

func joinAt(ctx context.Context, socket string, t terms) (Lease, error) {
	r, err := call(ctx, socket, request{Op: opJoin, Lease: t})
	if r.Declined {
		err = errGone
	}
	return Lease{Status: r.Status, socket: socket, id: t.ID}, err
}
