// Package kubetest stands in for an API server in fast tests.
package kubetest

import (
	"context"
	"net"
	"net/http"
	"testing"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/cluster/kube"
)

// Client returns a client whose requests reach handler through memory, so it works under synctest.
func Client(t testing.TB, handler http.Handler) *kube.Client {
	return ClientAs(t, handler, kube.Fixed{Token: "test"})
}

// ClientAs is Client with a source of credentials.
func ClientAs(t testing.TB, handler http.Handler, source kube.Credentials) *kube.Client {
	listener := pipeListener{conns: make(chan net.Conn), closed: make(chan struct{})}
	server := &http.Server{Handler: handler}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	target := kube.Target{Cluster: credential.Cluster{Server: "http://api.invalid"}, Dial: listener.dial}
	return kube.NewClient(kube.NewTransport(target, source))
}

type pipeListener struct {
	conns  chan net.Conn
	closed chan struct{}
}

func (l pipeListener) dial(context.Context, string, string) (net.Conn, error) {
	near, far := net.Pipe()
	select {
	case l.conns <- far:
		return near, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l pipeListener) Close() error {
	close(l.closed)
	return nil
}

func (pipeListener) Addr() net.Addr { return &net.UnixAddr{} }
