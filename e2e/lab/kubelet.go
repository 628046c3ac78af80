package lab

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"k8s.io/cri-streaming/pkg/streaming/portforward"

	"github.com/kubemint/kubemint/internal/testutil"
)

// A Node stands in for a kubelet and its runtime. It serves port-forwards with
// the runtimes' own library, and connects them to servers on loopback.
type Node struct {
	Name string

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

// sandboxID and netnsPath are as long as containerd's, which its errors quote.
const (
	sandboxID = "5f1c0e7a9b3d4c2e8f6a1b0d9c7e5a3f2b4d6c8e0a1f3b5d7c9e2a4b6d8f0c1e"
	netnsPath = "/var/run/netns/cni-0a1b2c3d-4e5f-6a7b-8c9d-0e1f2a3b4c5d"
)

// PortForward carries one connection as containerd does. It passes on no half-close, gives the
// other direction one more second, and closes the data stream before it reports an error.
func (n *Node) PortForward(ctx context.Context, pod, _ string, port int32, stream io.ReadWriteCloser) error {
	defer stream.Close()
	if err := n.carry(ctx, pod, port, stream); err != nil {
		return fmt.Errorf("failed to execute portforward in network namespace %q: %w", netnsPath, err)
	}
	return nil
}

func (n *Node) carry(ctx context.Context, pod string, port int32, stream io.ReadWriter) error {
	address, ok := n.backends.Load(fmt.Sprint(pod, ":", port))
	if !ok {
		return fmt.Errorf("failed to connect to localhost:%d inside namespace %q, IPv4: dial tcp4 127.0.0.1:%[1]d: connect: connection refused "+
			"IPv6 dial tcp6 [::1]:%[1]d: connect: connection refused", port, sandboxID)
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address.(string))
	if err != nil {
		return err
	}
	defer conn.Close()
	ended := make(chan error, 2)
	pass := func(to io.Writer, from io.Reader) {
		_, err := io.Copy(to, from)
		ended <- err
	}
	go pass(conn, stream)
	go pass(stream, conn)
	err = <-ended
	select {
	case other := <-ended:
		return cmp.Or(err, other)
	case <-time.After(time.Second):
		return err
	}
}
