package relay

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/kubemint/kubemint/internal/base/retry"
	"github.com/kubemint/kubemint/internal/cluster/kube"
)

const (
	requestTimeout = 10 * time.Second
	maxRequest     = 16 << 10
)

// A service answers CONNECT for one address. It holds no credential for the server, and TLS passes through it.
type service struct {
	target kube.Target
	report func(error)
}

func (s service) ServeConn(ctx context.Context, client net.Conn, timeout time.Duration) {
	defer client.Close()
	defer context.AfterFunc(ctx, func() { _ = client.Close() })()
	_ = client.SetReadDeadline(time.Now().Add(requestTimeout))
	head := bufio.NewReader(io.LimitReader(client, maxRequest))
	req, err := http.ReadRequest(head)
	if err != nil {
		return
	}
	_ = client.SetReadDeadline(time.Time{})
	if req.Method != http.MethodConnect || !strings.EqualFold(req.Host, s.target.Address()) {
		answer(client, http.StatusForbidden, "kubemint's relay leads to one API server only")
		return
	}
	server, err := s.dial(ctx, timeout)
	if err != nil {
		if ctx.Err() == nil {
			s.report(err)
		}
		// Clients show this text. Any local user may be one, so it leaves out the cause.
		answer(client, http.StatusBadGateway, "kubemint's relay cannot reach the API server, and `kubemint doctor` says why")
		return
	}
	answer(client, http.StatusOK, "OK")
	// TLS has no half-close, so the end of either direction ends both.
	go func() {
		_, _ = io.Copy(server, io.MultiReader(io.LimitReader(head, int64(head.Buffered())), client))
		_ = server.Close()
	}()
	_, _ = io.Copy(client, server)
}

func answer(client net.Conn, code int, reason string) {
	fmt.Fprintf(client, "HTTP/1.1 %d %s\r\n\r\n", code, reason)
}

func (s service) dial(ctx context.Context, timeout time.Duration) (server net.Conn, err error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err = retry.Do(ctx, kube.Transient, func() error {
		server, err = s.target.DialServer(ctx)
		return err
	})
	return server, err
}

func (s service) Check(ctx context.Context, timeout time.Duration) error {
	server, err := s.dial(ctx, timeout)
	if err != nil {
		return err
	}
	return server.Close()
}

// Reset has no credential to drop.
func (service) Reset() {}
