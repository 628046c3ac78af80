package portforward

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gorilla/websocket"

	"github.com/kubemint/kubemint/internal/cluster/kube"
	"github.com/kubemint/kubemint/internal/serve/portforward/spdy"
)

const (
	protocol    = "portforward.k8s.io"
	subprotocol = "SPDY/3.1+" + protocol
	// dialTimeout leaves a resolver time to ask a second nameserver.
	dialTimeout = 15 * time.Second
)

// A dialer upgrades requests to a pod's portforward endpoint. client-go's
// dialers take no deadline, and hide the status of a rejected upgrade.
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
		wire, err := d.dialWebSocket(ctx, path)
		if err == nil || ctx.Err() != nil || kube.Code(err) == http.StatusUnauthorized || throttled(err) {
			return wire, err
		}
		slog.Debug("falling back to SPDY", "reason", err)
	}
	wire, err := d.dialSPDY(ctx, path)
	d.spdyOnly.Store(err == nil)
	return wire, err
}

func (d *dialer) dialWebSocket(ctx context.Context, path string) (io.ReadWriteCloser, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, d.client.URL(path), nil)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Upgrade", "websocket")
	var conn *websocket.Conn
	//nolint:bodyclose // the library has read it
	resp, err := d.client.Send(req, func(base *http.Transport, req *http.Request) (resp *http.Response, err error) {
		conn, resp, err = d.handshake(base, req)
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
	return &webSocketStream{conn: conn}, nil
}

func (d *dialer) handshake(base *http.Transport, req *http.Request) (_ *websocket.Conn, _ *http.Response, err error) {
	// The library panics if a proxy's error response has no reason phrase.
	defer func() {
		if problem := recover(); problem != nil {
			err = fmt.Errorf("the WebSocket handshake broke: %v", problem)
		}
	}()
	dialer := websocket.Dialer{
		Proxy:           base.Proxy,
		NetDialContext:  base.DialContext,
		TLSClientConfig: base.TLSClientConfig,
		Subprotocols:    []string{subprotocol},
		WriteBufferSize: spdy.MaxFrame,
		WriteBufferPool: &d.buffers,
	}
	req.Header.Del("Upgrade") // the library sets it
	return dialer.DialContext(req.Context(), "ws"+strings.TrimPrefix(req.URL.String(), "http"), req.Header)
}

func (d *dialer) dialSPDY(ctx context.Context, path string) (io.ReadWriteCloser, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, d.client.URL(path), nil)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Connection", "Upgrade")
	req.Header.Set("Upgrade", "SPDY/3.1")
	req.Header.Set("X-Stream-Protocol-Version", protocol)
	resp, err := d.client.RoundTrip(req) //nolint:bodyclose // the body is the connection
	if err != nil {
		return nil, err
	}
	wire, upgraded := resp.Body.(io.ReadWriteCloser)
	if !upgraded || resp.StatusCode != http.StatusSwitchingProtocols {
		return nil, d.client.Rejected(resp)
	}
	return wire, nil
}

// A webSocketStream presents a WebSocket's messages as a stream of bytes.
type webSocketStream struct {
	conn    *websocket.Conn
	message io.Reader
}

func (w *webSocketStream) Read(p []byte) (n int, err error) {
	for n == 0 && err == nil {
		if w.message == nil {
			_, w.message, err = w.conn.NextReader()
			continue
		}
		n, err = w.message.Read(p)
		if errors.Is(err, io.EOF) {
			w.message, err = nil, nil
		}
	}
	return n, err
}

func (w *webSocketStream) Write(p []byte) (int, error) {
	return len(p), w.conn.WriteMessage(websocket.BinaryMessage, p)
}

func (w *webSocketStream) Close() error { return w.conn.Close() }
