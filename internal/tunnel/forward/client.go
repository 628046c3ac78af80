package forward

import (
	"errors"
	"io"
	"net"
	"os"
	"time"

	"github.com/kubemint/kubemint/internal/tunnel/spdy"
)

const (
	maxReplay = 64 << 10
	// How long, beyond the network's delay, a node takes to report a refused port.
	refusalWindow = 20 * time.Millisecond
	// TCP does not tell a half-close from a close. The former follows the request
	// at once, and a client that gives up does so after a silence.
	halfCloseWindow = 500 * time.Millisecond
)

// A client is a local connection that remembers what it sent until the pod
// answers. The node reports a failed dial only after it has taken those bytes.
type client struct {
	*net.TCPConn
	stream  *spdy.Stream
	trustAt time.Time // when a refusal of stream would have come

	sent      []byte
	forgot    bool
	ended     bool // it has closed its side
	lastHeard time.Time
	watching  chan struct{}
}

func (c *client) Read(p []byte) (int, error) {
	if !c.forgot && !c.stream.Answered() {
		if len(c.sent) < maxReplay {
			return c.record(p)
		}
		select {
		case <-c.stream.Done():
			return 0, os.ErrDeadlineExceeded
		case <-time.After(time.Until(c.trustAt)):
		}
	}
	c.forgot, c.sent = true, nil
	return c.TCPConn.Read(p)
}

func (c *client) record(p []byte) (int, error) {
	n, err := c.TCPConn.Read(p[:min(len(p), maxReplay-len(c.sent))])
	if n > 0 {
		c.sent, c.lastHeard = append(c.sent, p[:n]...), time.Now()
	}
	c.ended = errors.Is(err, io.EOF)
	return n, err
}

// watch calls gaveUp if the client leaves while it waits for a pod. Its request
// must not be carried out later, behind its back and beside its retry.
func (c *client) watch(gaveUp func()) {
	if c.watching != nil || c.ended {
		return
	}
	done := make(chan struct{})
	c.watching = done
	_ = c.SetReadDeadline(time.Time{})
	go func() {
		defer close(done)
		var err error
		for buffer := make([]byte, 2048); err == nil && len(c.sent) < maxReplay; {
			_, err = c.record(buffer)
		}
		halfClosed := c.ended && time.Since(c.lastHeard) < halfCloseWindow
		if err != nil && !halfClosed && !errors.Is(err, os.ErrDeadlineExceeded) {
			gaveUp()
		}
	}()
}

func (c *client) unwatch() {
	if c.watching != nil {
		_ = c.SetReadDeadline(time.Now())
		<-c.watching
		c.watching = nil
	}
}
