package lab

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"k8s.io/cri-streaming/pkg/streaming/portforward"

	"github.com/kubemint/kubemint/internal/testutil"
)

// A Node stands in for a kubelet and its runtime. It serves port-forwards with
// the runtimes' own library, and connects them to servers on loopback.
type Node struct {
	Name string
	// Curt makes it end connections as containerd and CRI-O do: it passes on no
	// half-close, allows the other direction one more second, and closes the data
	// stream before it reports an error.
	Curt atomic.Bool

	server   *http.Server
	backends sync.Map // namespace/pod:port → address
}

// StartNode registers a node with the cluster. Pods' status is the caller's to set.
func (c *Cluster) StartNode(ctx context.Context) (*Node, error) {
	certificate, err := c.Admin.TLS()
	if err != nil {
		return nil, err
	}
	port := testutil.FreePort()
	listener, err := tls.Listen("tcp", loopback(port), &tls.Config{Certificates: []tls.Certificate{certificate}})
	if err != nil {
		return nil, err
	}
	n := &Node{Name: "node-" + strings.ToLower(rand.Text())}
	mux := http.NewServeMux()
	mux.HandleFunc("/portForward/{namespace}/{pod}", func(w http.ResponseWriter, r *http.Request) {
		pod := r.PathValue("namespace") + "/" + r.PathValue("pod")
		portforward.ServePortForward(w, r, n, pod, "", &portforward.V4Options{}, time.Hour, 30*time.Second, portforward.SupportedProtocols)
	})
	mux.HandleFunc("/containerLogs/", serveLogs)
	mux.HandleFunc("/exec/", serveExec)
	n.server = &http.Server{Handler: mux, ReadHeaderTimeout: time.Minute}
	go func() { _ = n.server.Serve(listener) }()
	_, err = c.Do(ctx, http.MethodPost, "/api/v1/nodes", fmt.Sprintf(`{"metadata": {"name": %q}, "status": {
		"addresses": [{"type": "InternalIP", "address": "127.0.0.1"}], "daemonEndpoints": {"kubeletEndpoint": {"Port": %d}}}}`, n.Name, port))
	return n, err
}

// Stop takes no more port-forwards.
func (n *Node) Stop() { _ = n.server.Close() }

// Bind makes a port of a pod (namespace/name) lead to address.
func (n *Node) Bind(pod string, port int, address string) {
	n.backends.Store(fmt.Sprint(pod, ":", port), address)
}

// PortForward carries one connection.
func (n *Node) PortForward(ctx context.Context, pod, _ string, port int32, stream io.ReadWriteCloser) error {
	curt := n.Curt.Load()
	if curt {
		defer stream.Close()
	}
	address, ok := n.backends.Load(fmt.Sprint(pod, ":", port))
	if !ok {
		return fmt.Errorf("failed to connect to localhost:%d: %w", port, syscall.ECONNREFUSED)
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address.(string))
	if err != nil {
		return err
	}
	defer conn.Close()
	ended := make(chan error, 2)
	carry := func(to io.Writer, from io.Reader, closeWrite func() error) {
		_, err := io.Copy(to, from)
		if err == nil && !curt {
			_ = closeWrite()
		}
		ended <- err
	}
	go carry(conn, stream, conn.(*net.TCPConn).CloseWrite)
	go carry(stream, conn, stream.Close)
	err = <-ended
	if curt {
		select {
		case other := <-ended:
			return errors.Join(err, other)
		case <-time.After(time.Second):
			return err
		}
	}
	if err != nil {
		return err
	}
	return <-ended
}
