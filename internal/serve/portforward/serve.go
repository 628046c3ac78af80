package portforward

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"time"

	"github.com/kubemint/kubemint/internal/serve/portforward/spdy"
)

const clientCheck = 30 * time.Second

// ServeConn forwards conn, waiting up to timeout for a pod, and closes it.
func (f *Forwarder) ServeConn(ctx context.Context, conn net.Conn, timeout time.Duration) {
	defer conn.Close()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	c := &localConn{Conn: conn, refusalWindow: refusalWindow, lastHeard: time.Now()}
	slow := time.Now().Add(slowAfter)
	var broken error
	err := f.connect(ctx, request{
		timeout: timeout,
		remedy:  "If it only needs longer, raise connection_wait.",
		sink:    c,
		waiting: func(reason error) {
			c.watch(cancel)
			c.refusalWindow = longRefusalWindow
			if time.Now().After(slow) {
				slow = slow.Add(timeout)
				f.report(fmt.Errorf("a connection is waiting: %w", reason))
			}
		},
		use: func(s *session, stream *spdy.Stream) error {
			c.unwatch()
			if ctx.Err() != nil {
				s.Close()
				return ctx.Err()
			}
			broken = c.relay(ctx, s, stream)
			f.pool.put(s)
			fault := nodeFault(stream)
			if fault != nil && (c.committed || !mentions(fault, notDialled)) {
				f.report(fault) // but sending again might repeat a request
				return nil
			}
			return fault
		},
	})
	if err != nil && ctx.Err() == nil {
		f.report(err)
	}
	if err != nil || broken != nil {
		slog.Debug("connection broke", "cause", errors.Join(err, broken))
		c.resetOnClose()
	}
}

// relay returns when both directions have ended, with nil if they did so cleanly.
func (c *localConn) relay(ctx context.Context, s *session, stream *spdy.Stream) error {
	c.stream = stream
	c.commitAt = time.Now().Add(c.refusalWindow + s.latency)
	_ = c.SetDeadline(time.Time{})
	abort := func() {
		s.Close()
		_ = c.SetDeadline(time.Now())
	}
	defer context.AfterFunc(ctx, abort)()

	uploaded := make(chan struct{})
	go func() {
		defer close(uploaded)
		err := stream.Send(io.MultiReader(bytes.NewReader(c.sent), c))
		if err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
			_ = stream.CloseWrite()
		} else if !errors.Is(err, spdy.ErrLost) { // if so, the reader still has the pod's last bytes to deliver
			abort()
		}
	}()

	select {
	case <-stream.Done():
	case <-uploaded:
		c.awaitPod(stream, abort)
	}
	// The node takes no more, so stop the upload, by force if it is stuck.
	_ = c.SetReadDeadline(time.Now())
	defer time.AfterFunc(time.Second, s.Close).Stop()
	<-uploaded
	return stream.Err()
}

// awaitPod waits out a half-close, during which only a write can show that the
// client has gone for good.
func (c *localConn) awaitPod(stream *spdy.Stream, abort func()) {
	for {
		select {
		case <-stream.Done():
			return
		case <-time.After(clientCheck):
			if _, err := c.Write(nil); err != nil {
				abort()
			}
		}
	}
}
