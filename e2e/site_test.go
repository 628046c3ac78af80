//go:build unix

package e2e

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/kubemint/kubemint/e2e/lab"
	"github.com/kubemint/kubemint/e2e/podapp"
	"github.com/kubemint/kubemint/internal/serve/daemon"
)

// A site is a namespace with a node, and a machine that tunnels into it.
type site struct {
	cluster
	m    machine
	node *lab.Node
}

func newSite(t testing.TB) site { return siteOn(sharedCluster(t)) }

func siteOn(c cluster) site {
	s := site{cluster: c, m: newMachine(c.t), node: must(c.StartNode(context.Background()))(c.t)}
	c.t.Cleanup(s.node.Stop)
	s.m.stopTunnelsAtEnd()
	return s
}

func (m machine) stopTunnelsAtEnd() {
	m.t.Cleanup(func() {
		m.dir = m.home
		m.run("kubemint", "tunnel", "stop", "--all").ok()
	})
}

func (m machine) tunnels() []daemon.Status {
	m.t.Helper()
	return decode[[]daemon.Status](m.t, m.run("kubemint", "tunnel", "list", "--json").ok())
}

// query asks for port 80 of the service app, as an administrator.
func (s site) query(pairs ...string) query {
	return s.cluster.query("token", s.token("admin"), "namespace", s.namespace, "target", "svc/app", "port", "80").with(pairs...)
}

func (s site) open(q query) outcome {
	s.t.Helper()
	return s.m.input(q.String(), "kubemint", "external", "tunnel")
}

func (s site) address(q query) string {
	s.t.Helper()
	return s.open(q).result()["address"]
}

func (s site) addService() {
	s.do(http.MethodPost, "/api/v1/NS/services", `{"metadata": {"name": "app"}, "spec": {"selector": {"app": "app"}, "ports": [
		{"name": "web", "port": 80, "targetPort": "http"}, {"name": "plain", "port": 81, "targetPort": 8080},
			{"name": "dns", "port": 53, "protocol": "UDP"}]}}`)
}

// addPod makes a pod that is still pulling its image. Nothing listens in it.
func (s site) addPod(name, app, portName string, port int) {
	s.do(http.MethodPost, "/api/v1/NS/pods", `{"metadata": {"name": %q, "labels": {"app": %q}}, "spec": {"nodeName": %q,
		"containers": [{"name": "main", "image": "none", "ports": [{"name": %q, "containerPort": %d}]}]}}`, name, app, s.node.Name, portName,
		port)
	s.do(http.MethodPatch, "/api/v1/NS/pods/"+name+"/status", `{"status": {"containerStatuses": [
		{"name": "main", "state": {"waiting": {"reason": "ImagePullBackOff", "message": "no such image"}}}]}}`)
}

func (s site) setReady(name string, ready bool) {
	s.do(http.MethodPatch, "/api/v1/NS/pods/"+name+"/status", `{"status": {"phase": "Running", "containerStatuses": null,
		"conditions": [{"type": "Ready", "status": %q, "reason": "ProbeSaysSo"}]}}`, map[bool]string{true: "True", false: "False"}[ready])
}

// deletePod leaves the pod terminating, unless grace is 0.
func (s site) deletePod(name string, grace int) {
	s.do(http.MethodDelete, fmt.Sprintf("/api/v1/NS/pods/%s?gracePeriodSeconds=%d", name, grace), "")
}

func (s site) runPod(name string) {
	s.addPod(name, "app", "http", 8080)
	s.listenIn(name, 8080)
	s.setReady(name, true)
}

func (s site) withApp() site {
	s.addService()
	s.runPod("one")
	return s
}

// listenIn starts podapp's server in a pod.
func (s site) listenIn(pod string, port int) {
	s.node.Bind(s.namespace+"/"+pod, port, serve(s.t, func(conn *net.TCPConn) { podapp.Serve(conn, pod) }))
}

// serve returns the address of a server that lasts as long as the test.
func serve(t testing.TB, handle func(*net.TCPConn)) string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))(t)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				handle(conn.(*net.TCPConn))
			}()
		}
	}()
	return listener.Addr().String()
}

func connect(address, command string) (*net.TCPConn, error) {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return nil, err
	}
	_ = conn.SetDeadline(time.Now().Add(3 * time.Minute))
	_, err = fmt.Fprintln(conn, command)
	return conn.(*net.TCPConn), err
}

// answer reads a connection's first line, and closes it.
func answer(conn net.Conn) (string, error) {
	defer conn.Close()
	line, err := bufio.NewReaderSize(conn, 64).ReadString('\n')
	return strings.TrimSpace(line), err
}

// podAt returns the name of the pod that a new connection reaches.
func podAt(address string) (string, error) {
	conn, err := connect(address, "name")
	if err != nil {
		return "", err
	}
	return answer(conn)
}

func (s site) expectPod(address, want string) {
	s.t.Helper()
	equal(s.t, "the pod reached", must(podAt(address))(s.t), want)
}

func isFree(address string) bool {
	listener, err := net.Listen("tcp", address)
	return err == nil && listener.Close() == nil
}
