package portforward

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kubemint/kubemint/internal/serve/portforward/spdy"
)

const (
	maxReplay = 64 << 10
	// How long, beyond the network's delay, a node takes to report a refused port.
	dialFailureWindow = 20 * time.Millisecond
	// A connection that has had to wait is likely to be refused, and allows for a busy node.
	longDialFailureWindow = time.Second
	// TCP does not tell a half-close from a close. The former follows the request
	// at once, and a client that gives up does so after a silence.
	halfCloseWindow = 500 * time.Millisecond
)

// A localConn is a client's connection. It buffers what the client sent until the pod
// answers, since the node reports a failed dial only after it has taken those bytes.
type localConn struct {
	net.Conn
	dialFailureWindow time.Duration
	lastHeard         atomic.Pointer[time.Time]

	reading   sync.Mutex // is held by an upload while it reads
	sent      []byte
	committed bool // sent is incomplete, so no other pod can be tried
	ended     bool // it has closed its side
	watching  chan struct{}
}

func newLocalConn(conn net.Conn) *localConn {
	c := &localConn{Conn: conn, dialFailureWindow: dialFailureWindow}
	c.lastHeard.Store(new(time.Now()))
	return c
}

func (c *localConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n > 0 {
		c.lastHeard.Store(new(time.Now()))
	}
	return n, err
}

// silence is how long the client has sent nothing.
func (c *localConn) silence() time.Duration { return time.Since(*c.lastHeard.Load()) }

func (c *localConn) record(p []byte) (int, error) {
	n, err := c.Read(p[:min(len(p), maxReplay-len(c.sent))])
	c.sent = append(c.sent, p[:n]...)
	c.ended = errors.Is(err, io.EOF)
	return n, err
}

// An upload reads from the client for one stream, until that stream ends.
type upload struct {
	conn     *localConn
	stream   *spdy.Stream
	commitAt time.Time // by when the node would have reported a failed dial
}

func (u upload) Read(p []byte) (int, error) {
	c := u.conn
	c.reading.Lock()
	defer c.reading.Unlock()
	select {
	case <-u.stream.Done():
		return 0, os.ErrDeadlineExceeded
	default:
	}
	if !c.committed && !u.stream.Answered() {
		if len(c.sent) < maxReplay {
			return c.record(p)
		}
		select {
		case <-u.stream.Done():
			return 0, os.ErrDeadlineExceeded
		case <-time.After(time.Until(u.commitAt)):
		}
	}
	c.committed, c.sent = true, nil
	return c.Read(p)
}

// stopUpload returns once the upload of a stream that has ended reads no more. It may still be stuck in a write.
func (c *localConn) stopUpload() {
	_ = c.SetReadDeadline(time.Now())
	c.reading.Lock()
	defer c.reading.Unlock()
}

// watch calls gaveUp if the client leaves while it waits for a pod. Its request
// must not be carried out later, behind its back and beside its retry.
func (c *localConn) watch(gaveUp func()) {
	if c.watching != nil || c.ended {
		return
	}
	done := make(chan struct{})
	c.watching = done
	_ = c.SetReadDeadline(time.Time{})
	go func() {
		defer close(done)
		var err error
		buffer := make([]byte, 2048)
		for err == nil && len(c.sent) < maxReplay {
			_, err = c.record(buffer)
		}
		halfClosed := c.ended && c.silence() < halfCloseWindow
		if err != nil && !halfClosed && !errors.Is(err, os.ErrDeadlineExceeded) {
			gaveUp()
		}
	}()
}

func (c *localConn) unwatch() {
	if c.watching != nil {
		_ = c.SetReadDeadline(time.Now())
		<-c.watching
		c.watching = nil
	}
}

// resetOnClose keeps the client from taking a part of the answer for the whole.
func (c *localConn) resetOnClose() {
	if tcp, ok := c.Conn.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0)
	}
}
