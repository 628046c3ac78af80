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

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/serve/portforward/spdy"
)

const raiseConnectionWait = "If it only needs longer, raise connection_wait."

var errNoFirstByte = diagnose.Failure("the pod sent nothing within connection_wait").Fix(raiseConnectionWait)

// ServeConn forwards conn, waiting up to timeout for a pod's first byte, and closes it.
func (f *Forwarder) ServeConn(ctx context.Context, conn net.Conn, timeout time.Duration) {
	defer conn.Close()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	c := newLocalConn(conn)
	slow := time.Now().Add(slowAfter)
	var broken error
	err := f.connect(ctx, request{
		timeout: timeout,
		remedy:  raiseConnectionWait,
		sink:    c,
		waiting: func(reason error) {
			c.watch(cancel)
			c.dialFailureWindow = longDialFailureWindow
			if time.Now().After(slow) {
				slow = slow.Add(timeout)
				f.report(fmt.Errorf("a connection is waiting: %w", reason))
			}
		},
		use: func(l openStream) error {
			c.unwatch()
			if ctx.Err() != nil {
				l.stream.Abort(ctx.Err())
				return ctx.Err()
			}
			broken = c.relay(ctx, l, timeout)
			if c.unseenBy(l.stream) {
				return broken
			}
			if ctx.Err() == nil && worthReporting(broken) {
				f.report(diagnose.Failure("a connection to pod %s was reset: %s", l.session.to.Pod, inBrief(broken)).
					Fix("%s", diagnose.Explain(broken).Remedy))
			}
			return nil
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

// unseenBy reports whether the stream broke before its pod saw a byte, so that trying again repeats no request.
func (c *localConn) unseenBy(stream *spdy.Stream) bool {
	if c.committed || stream.Answered() {
		return false
	}
	if err := nodeError(stream); err != nil {
		return mentions(err, notDialled)
	}
	return len(c.sent) == 0 && diagnose.Has[endedError](stream.Err())
}

// relay returns when the connection has ended, with nil if the pod closed it.
func (c *localConn) relay(ctx context.Context, l openStream, firstByte time.Duration) error {
	stream := l.stream
	_ = c.SetReadDeadline(time.Time{})
	defer context.AfterFunc(ctx, func() { stream.Abort(ctx.Err()) })()

	rest := upload{conn: c, stream: stream, commitAt: time.Now().Add(c.dialFailureWindow + l.session.latency)}
	request := io.MultiReader(bytes.NewReader(c.sent), rest)
	go func() {
		switch err := stream.Send(request); {
		case err == nil:
			stream.CloseWrite()
			l.release() // the node ends it within a second, so it cannot stall another connection
		case errors.Is(err, os.ErrDeadlineExceeded): // the stream has ended
			stream.CloseWrite()
		case !errors.Is(err, spdy.ErrLost): // if so, the reader still has the pod's last bytes to deliver
			stream.Abort(err)
		}
	}()

	c.awaitEnd(stream, firstByte)
	c.stopUpload()
	return stream.Err()
}

// awaitEnd counts the wait for a first byte from the client's last, since a client that is sending is not waiting.
func (c *localConn) awaitEnd(stream *spdy.Stream, firstByte time.Duration) {
	// A request that reached a pod at the last moment still gets time for its answer.
	timer := time.NewTimer(max(firstByte-c.silence(), longDialFailureWindow))
	defer timer.Stop()
	for {
		select {
		case <-stream.Done():
			return
		case <-timer.C:
		}
		switch left := firstByte - c.silence(); {
		case stream.Answered():
		case left > 0:
			timer.Reset(left)
		default:
			stream.Abort(errNoFirstByte)
		}
	}
}
