package portforward

import (
	"errors"
	"io"
	"net"
	"os"
	"time"

	"github.com/kubemint/kubemint/internal/serve/portforward/spdy"
)

const (
	maxReplay = 64 << 10
	// How long, beyond the network's delay, a node takes to report a refused port.
	refusalWindow = 20 * time.Millisecond
	// A connection that has had to wait is likely to be refused, and allows for a busy node.
	longRefusalWindow = time.Second
	// TCP does not tell a half-close from a close. The former follows the request
	// at once, and a client that gives up does so after a silence.
	halfCloseWindow = 500 * time.Millisecond
)

// A localConn is a client's connection. It remembers what the client sent until the pod
// answers, since the node reports a failed dial only after it has taken those bytes.
type localConn struct {
	net.Conn
	stream        *spdy.Stream
	refusalWindow time.Duration
	commitAt      time.Time // when a refusal of stream would have come

	sent      []byte
	committed bool // sent is incomplete, so no other pod can be tried
	ended     bool // it has closed its side
	lastHeard time.Time
	watching  chan struct{}
}

func (c *localConn) Read(p []byte) (int, error) {
	if !c.committed && !c.stream.Answered() {
		if len(c.sent) < maxReplay {
			return c.record(p)
		}
		select {
		case <-c.stream.Done():
			return 0, os.ErrDeadlineExceeded
		case <-time.After(time.Until(c.commitAt)):
		}
	}
	c.committed, c.sent = true, nil
	return c.Conn.Read(p)
}

func (c *localConn) record(p []byte) (int, error) {
	n, err := c.Conn.Read(p[:min(len(p), maxReplay-len(c.sent))])
	if n > 0 {
		c.sent = append(c.sent, p[:n]...)
		c.lastHeard = time.Now()
	}
	c.ended = errors.Is(err, io.EOF)
	return n, err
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
		halfClosed := c.ended && time.Since(c.lastHeard) < halfCloseWindow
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

// CloseWrite passes the pod's half-close on, if the connection is of a kind that has one.
func (c *localConn) CloseWrite() error {
	if tcp, ok := c.Conn.(*net.TCPConn); ok {
		return tcp.CloseWrite()
	}
	return c.Close()
}

// resetOnClose keeps the client from taking a part of the answer for the whole.
func (c *localConn) resetOnClose() {
	if tcp, ok := c.Conn.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0)
	}
}
