package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"sync/atomic"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/serve/daemon"
	"github.com/kubemint/kubemint/internal/serve/tunnel"
)

// LocalHost is where tunnels listen.
const LocalHost = "127.0.0.1"

// A Tunnel is a local port that is open until Close.
type Tunnel struct {
	Port  int
	close func() error
}

// Close frees the port. It returns why connections failed, which their clients cannot know.
func (t *Tunnel) Close() error { return t.close() }

// Tunnel opens the tunnel that keys describe.
func (c *Connection) Tunnel(ctx context.Context, keys spec.Spec) (*Tunnel, error) {
	err := tunnel.Check(keys)
	if err != nil {
		return nil, err
	}
	a, err := c.Access(ctx)
	if err != nil {
		return nil, err
	}
	if a == nil {
		return c.closedTunnel(ctx, keys)
	}
	// The same apply may create the pod, so only connections wait for it.
	t, err := tunnel.Through(a, keys.With(spec.Spec{spec.WaitKey.Name: "0s"}))
	if err != nil {
		return nil, err
	}
	server, err := t.Listen(ctx)
	if err != nil {
		return nil, err
	}
	return &Tunnel{Port: server.Status().LocalPort, close: func() error { return stop(server) }}, nil
}

func stop(server *daemon.Server) error {
	failure := server.Status().LastError
	server.Close()
	if failure == "" {
		return nil
	}
	return errors.New(failure)
}

// closedTunnel holds a port and ends every connection to it. Given no port, a provider would dial its default one on this machine.
func (c *Connection) closedTunnel(ctx context.Context, keys spec.Spec) (*Tunnel, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp4", net.JoinHostPort(LocalHost, cmp.Or(keys.Get(tunnel.LocalPortKey), "0")))
	if err != nil {
		return nil, diagnose.Failure("%w", err).Fix("Choose another local_port, or leave it out.")
	}
	var used atomic.Bool
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			used.Store(true)
			_ = conn.Close()
		}
	}()
	stop := func() error {
		_ = listener.Close()
		if !used.Load() {
			return nil
		}
		return fmt.Errorf("%s was not reachable: %w", keys.Get(tunnel.TargetKey), c.Reason)
	}
	return &Tunnel{Port: listener.Addr().(*net.TCPAddr).Port, close: stop}, nil
}
