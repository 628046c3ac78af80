package forward

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gorilla/websocket"

	"github.com/kubemint/kubemint/internal/kube"
	"github.com/kubemint/kubemint/internal/tunnel/spdy"
)

const (
	protocol    = "portforward.k8s.io"
	dialTimeout = 15 * time.Second
)

// A dialer upgrades requests to a pod's portforward endpoint. client-go's
// dialers take no deadline, and hide the status of a refusal.
type dialer struct {
	client   *kube.Client
	buffers  sync.Pool
	spdyOnly atomic.Bool // WebSocket was refused where SPDY worked
}

func (d *dialer) dial(ctx context.Context, path string) (io.ReadWriteCloser, error) {
	if err := d.client.Authenticate(ctx); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	if !d.spdyOnly.Load() {
		wire, err := d.overWebSocket(ctx, path)
		if err == nil || ctx.Err() != nil || kube.Code(err) == http.StatusUnauthorized {
			return wire, err
		}
		slog.Debug("falling back to SPDY", "reason", err)
	}
	wire, err := d.direct(ctx, path)
	d.spdyOnly.Store(err == nil)
	return wire, err
}

func withReadAhead(base *http.Transport) *http.Transport {
	transport := base.Clone()
	dial := transport.DialContext
	transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return &readAhead{Conn: conn}, nil
	}
	return transport
}

func (d *dialer) overWebSocket(ctx context.Context, path string) (_ io.ReadWriteCloser, err error) {
	// The library panics if a proxy's refusal has no reason phrase.
	defer func() {
		if problem := recover(); problem != nil {
			err = fmt.Errorf("the WebSocket handshake broke: %v", problem)
		}
	}()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, d.client.URL(path), nil)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Upgrade", "websocket")
	const subprotocol = "SPDY/3.1+" + protocol
	var conn *websocket.Conn
	resp, err := d.client.Send(req, func(base *http.Transport, req *http.Request) (resp *http.Response, err error) { //nolint:bodyclose // the library has read it
		dialer := websocket.Dialer{
			Proxy:           base.Proxy,
			NetDialContext:  withReadAhead(base).DialContext,
			TLSClientConfig: base.TLSClientConfig,
			Subprotocols:    []string{subprotocol},
			WriteBufferSize: spdy.MaxFrame,
			WriteBufferPool: &d.buffers,
		}
		req.Header.Del("Upgrade") // the library sets it
		conn, resp, err = dialer.DialContext(ctx, "ws"+strings.TrimPrefix(req.URL.String(), "http"), req.Header)
		if resp != nil {
			return resp, nil
		}
		return nil, err
	})
	switch {
	case err != nil:
		return nil, err
	case conn == nil:
		return nil, d.client.Rejected(resp)
	case conn.Subprotocol() != subprotocol:
		_ = conn.Close()
		return nil, errors.New("the server does not tunnel SPDY over WebSocket")
	}
	return &messages{conn: conn}, nil
}

func (d *dialer) direct(ctx context.Context, path string) (io.ReadWriteCloser, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, d.client.URL(path), nil)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Connection", "Upgrade")
	req.Header.Set("Upgrade", "SPDY/3.1")
	req.Header.Set("X-Stream-Protocol-Version", protocol)
	resp, err := d.client.Send(req, func(base *http.Transport, req *http.Request) (*http.Response, error) { //nolint:bodyclose // the body is the connection
		return withReadAhead(base).RoundTrip(req)
	})
	if err != nil {
		return nil, err
	}
	if wire, ok := resp.Body.(io.ReadWriteCloser); ok && resp.StatusCode == http.StatusSwitchingProtocols {
		return wire, nil
	}
	return nil, d.client.Rejected(resp)
}

// messages presents a WebSocket as a stream of bytes.
type messages struct {
	conn    *websocket.Conn
	current io.Reader
}

func (m *messages) Read(p []byte) (n int, err error) {
	for n == 0 && err == nil {
		if m.current == nil {
			if _, m.current, err = m.conn.NextReader(); err != nil {
				return 0, err
			}
		}
		if n, err = m.current.Read(p); errors.Is(err, io.EOF) {
			m.current, err = nil, nil
		}
	}
	return n, err
}

func (m *messages) Write(p []byte) (int, error) {
	return len(p), m.conn.WriteMessage(websocket.BinaryMessage, p)
}

func (m *messages) Close() error { return m.conn.Close() }
