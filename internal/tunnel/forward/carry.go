package forward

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

	"github.com/kubemint/kubemint/internal/tunnel/spdy"
)

const clientCheck = 30 * time.Second

// Carry forwards conn, waiting up to patience for a pod, and closes it.
func (f *Forwarder) Carry(ctx context.Context, conn *net.TCPConn, patience time.Duration) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	c := &client{TCPConn: conn, lastHeard: time.Now()}
	w := waiting{
		patience: patience,
		remedy:   "If it only needs longer, raise connection_wait.",
		slow:     func(err error) { f.notice(fmt.Errorf("a connection is waiting: %w", err)) },
		pausing:  func() { c.watch(cancel) },
	}
	var broken error
	err := f.reach(ctx, w, func(l *line, stream *spdy.Stream) error {
		if c.unwatch(); ctx.Err() != nil {
			l.Close()
			return ctx.Err()
		}
		broken = c.relay(ctx, l, stream)
		f.pool.put(l)
		fault := nodeFault(stream)
		if fault != nil && (c.forgot || !says(fault, undialled)) {
			f.notice(fault) // but sending again might repeat a request
			return nil
		}
		return fault
	}, conn)
	if err != nil && ctx.Err() == nil {
		f.notice(err)
	}
	if err != nil || broken != nil {
		slog.Debug("connection broke", "cause", errors.Join(err, broken))
		// A reset, so that the client cannot take a part for the whole.
		_ = conn.SetLinger(0)
	}
	_ = conn.Close()
}

// relay returns when both directions have ended, with nil if they did so cleanly.
func (c *client) relay(ctx context.Context, l *line, stream *spdy.Stream) error {
	c.stream, c.trustAt = stream, time.Now().Add(refusalWindow+l.setup)
	_ = c.SetDeadline(time.Time{})
	abort := func() {
		l.Close()
		_ = c.SetDeadline(time.Now())
	}
	defer context.AfterFunc(ctx, abort)()

	uploaded := make(chan struct{})
	go func() {
		defer close(uploaded)
		switch err := stream.Send(io.MultiReader(bytes.NewReader(c.sent), c)); {
		case err == nil, errors.Is(err, os.ErrDeadlineExceeded):
			_ = stream.CloseWrite()
		case !errors.Is(err, spdy.ErrLost): // if so, the reader still has the pod's last words to deliver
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
	defer time.AfterFunc(time.Second, l.Close).Stop()
	<-uploaded
	return stream.Err()
}

// awaitPod waits out a half-close, during which only a write can show that the
// client has gone for good.
func (c *client) awaitPod(stream *spdy.Stream, abort func()) {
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
