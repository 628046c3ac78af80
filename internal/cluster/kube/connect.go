package kube

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"net"
	"net/http"
	"net/url"

	"golang.org/x/net/proxy"
)

// HostPort returns the address of a server's or a proxy's URL.
func HostPort(u *url.URL) string {
	return net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme], "1080"))
}

// Address is the server's host and port.
func (t Target) Address() string {
	server, err := url.Parse(t.Server)
	if err != nil {
		return ""
	}
	return HostPort(server)
}

// DialServer opens a bare connection to the server, for a client that speaks TLS
// itself. It takes the way that requests take, which net/http does not offer apart.
func (t Target) DialServer(ctx context.Context) (net.Conn, error) {
	conn, err := t.dialServer(ctx)
	if err != nil {
		return nil, &unreachableError{server: t.Server, err: err}
	}
	return conn, nil
}

func (t Target) dialServer(ctx context.Context) (net.Conn, error) {
	via, err := t.Proxy()
	if err != nil {
		return nil, err
	}
	if via == nil {
		return t.dialer()(ctx, "tcp", t.Address())
	}
	conn, err := t.dialer()(ctx, "tcp", HostPort(via))
	if err != nil {
		return nil, &net.OpError{Op: "proxyconnect", Net: "tcp", Err: err}
	}
	ctx, cancel := context.WithTimeout(ctx, DialTimeout)
	defer cancel()
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	through, err := t.askProxy(ctx, via, conn)
	if !stop() || err != nil {
		_ = conn.Close()
		return nil, cmp.Or(ctx.Err(), err)
	}
	return through, nil
}

// askProxy has the proxy at the other end of conn connect it to the server.
func (t Target) askProxy(ctx context.Context, via *url.URL, conn net.Conn) (net.Conn, error) {
	switch via.Scheme {
	case "socks5", "socks5h":
		socks, err := proxy.FromURL(via, opened{conn})
		if err != nil {
			return nil, err
		}
		return socks.Dial("tcp", t.Address())
	case "https":
		// As in net/http, and so in kubectl, the server's TLS settings hold for its proxy too.
		config := t.tlsConfig()
		config.ServerName = cmp.Or(config.ServerName, via.Hostname())
		conn = tls.Client(conn, config)
	}
	req := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: t.Address()}, Host: t.Address(), Header: http.Header{}}
	if via.User != nil {
		password, _ := via.User.Password()
		req.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(via.User.Username()+":"+password)))
	}
	if err := req.Write(conn); err != nil {
		return nil, err
	}
	// The reader holds nothing beyond the answer, since a TLS server does not speak first.
	resp, err := http.ReadResponse(bufio.NewReader(conn), req) //nolint:bodyclose // the body is the connection
	if err != nil {
		return nil, err
	}
	return conn, checkProxy(ctx, via, req, resp)
}

// opened is a dialer for a connection that is open already.
type opened struct{ conn net.Conn }

func (o opened) Dial(string, string) (net.Conn, error) { return o.conn, nil }
