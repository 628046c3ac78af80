//go:build unix

package e2e

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/armon/go-socks5"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/e2e/lab"
	"github.com/kubemint/kubemint/internal/testutil"
)

func TestTunnelTargetsAndPorts(t *testing.T) {
	t.Parallel()
	s := newSite(t).withApp()
	s.addPod("another", "another", "http", 9090)
	s.listenIn("another", 9090)
	s.setReady("another", true)
	const template = `"template": {"metadata": {"labels": {"app": %q}}, "spec": {"containers": [{"name": "main", "image": "none"}]}}`
	s.do(http.MethodPost, "/apis/apps/v1/NS/deployments", `{"metadata": {"name": "d"}, "spec": {
		"selector": {"matchExpressions": [{"key": "app", "operator": "In", "values": ["app"]}]}, `+template+`}}`, "app")
	s.do(http.MethodPost, "/apis/apps/v1/NS/statefulsets", `{"metadata": {"name": "s"}, "spec": {
		"selector": {"matchLabels": {"app": "another"}}, `+template+`}}`, "another")
	for where, pod := range map[string]string{
		"svc/app 80": "one", "service/app web": "one", "svc/app 81": "one", "svc/app plain": "one",
		"pod/one 8080": "one", "another http": "another", "deploy/d http": "one", "sts/s http": "another", "statefulset/s 9090": "another",
	} {
		target, port, _ := strings.Cut(where, " ")
		result := s.open(s.query("target", target, "port", port)).result()
		equal(t, "address", result["address"], "127.0.0.1:"+result["local_port"])
		equal(t, "local_host and host", []string{result["local_host"], result["host"]}, []string{"127.0.0.1", s.Host()})
		s.expectPod(result["address"], pod)
	}
}

func TestTunnelToUnreadyPodsAndThroughEndpointSlices(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.addService()
	for _, pod := range []string{"one", "two"} {
		s.addPod(pod, "app", "http", 8080)
		s.listenIn(pod, 8080)
		s.setReady(pod, false)
	}
	s.expectPod(s.address(s.query("allow_unready", "true")), "one")
	s.do(http.MethodPost, "/api/v1/NS/services", `{"metadata": {"name": "sealed"},
		"spec": {"clusterIP": "None", "selector": {"app": "app"}, "publishNotReadyAddresses": true, "ports": [{"port": 8080}]}}`)
	s.expectPod(s.address(s.query("target", "svc/sealed", "port", "8080")), "one")

	const slicesPath = "/apis/discovery.k8s.io/v1/NS/endpointslices"
	const leader = `"endpoints": [{"addresses": ["192.0.2.1"], "targetRef": {"kind": "Pod", "name": %q}}]`
	s.do(http.MethodPost, "/api/v1/NS/services", `{"metadata": {"name": "primary"}, "spec": {"clusterIP": "None", "ports": [{"port": 80}]}}`)
	s.do(http.MethodPost, slicesPath, `{"metadata": {"name": "primary", "labels": {"kubernetes.io/service-name": "primary"}},
		"addressType": "IPv4", "ports": [{"port": 8080}], `+leader+`}`, "two")
	q := s.query("target", "svc/primary")
	address := s.address(q)
	s.expectPod(address, "two")
	s.do(http.MethodPatch, slicesPath+"/primary", "{"+leader+"}", "one")
	eventually(t, "the tunnel follows the failover", func() bool { return must(podAt(address))(t) == "one" })
	s.open(q.with("token", s.token(s.userWith(`"get", "create"`)))).fails(1, "403", ": list on endpointslices.discovery.k8s.io.")
}

func TestTunnelErrorsNameTheCause(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	for key, value := range map[string]string{"target": "job/x", "port": "70000", "local_port": "0"} {
		s.open(s.query(key, value)).fails(2, key+" must be")
	}
	s.open(s.query("port", "")).fails(2, "port is missing")
	s.m.external(s.query()).fails(2, "external tunnel")

	q := s.query("wait", "2s")
	s.open(q).fails(1, "svc/app does not exist in namespace "+s.namespace, "`after`")
	s.addService()
	s.open(q).fails(1, "no pod in namespace")
	for _, pod := range []string{"pulling", "unready", "leaving"} {
		s.addPod(pod, "app", "http", 8080)
	}
	s.setReady("unready", false)
	s.setReady("leaving", true)
	s.deletePod("leaving", 3600)
	s.open(q).fails(1, "pod leaving: terminating", "pod pulling: Pending, container main is waiting (ImagePullBackOff: no such image)",
		"pod unready: Running, not Ready (ProbeSaysSo)")
	s.setReady("unready", true)
	s.open(q).fails(1, "pod unready is Ready, but its port 8080 cannot be reached", "connection refused")

	s.m.with("KUBEMINT_SPEC="+s.cluster.query("token", s.token("admin"), "namespace", s.namespace).String()).
		run("kubemint", "run", "--wait=0", "--connection-wait=1s", "--forward=svc/none:80", "--", "bash", "-c",
			"cat </dev/tcp/127.0.0.1/$KUBEMINT_FORWARD_1_PORT").
		fails(1, "the tunnel to svc/none last reported", "does not exist")

	// Longer than a command may run here, so waiting would fail the test.
	q = q.with("wait", "1h")
	s.open(q.with("port", "53")).fails(1, "no TCP port 53", "80 (web), 81 (plain)")
	s.open(q.with("target", "pod/unready", "port", "sql")).fails(1, "no TCP port named sql")
	equal(t, "tunnels left", len(s.m.tunnels()), 0)
}

func TestTunnelWaitsForWhatIsNotThereYet(t *testing.T) {
	t.Parallel()
	s, user := newSite(t), unique("admin")
	lazy := s.address(s.query("wait", "0", "token", s.token(user)))
	if slices.ContainsFunc(must(s.Audit())(t), func(r lab.Request) bool { return r.User.Username == user }) {
		t.Error(`wait = "0" made contact`)
	}
	early, large := must(connect(lazy, "name"))(t), must(connect(lazy, "echo"))(t)
	payload := strings.Repeat("0123456789", 30_000)
	go func() { _, _ = io.WriteString(large, payload+"\n") }()
	eager := s.m.start(s.query().String(), "kubemint", "external", "tunnel")
	s.awaitConnections(3)

	// Ready before it listens, as a pod without a probe is.
	s.addService()
	s.addPod("one", "app", "http", 8080)
	s.setReady("one", true)
	eventually(t, "the early connections are refused", func() bool { return len(s.upgrades(user)) > 6 })
	equal(t, "the call is still waiting", alive(eager.cmd.Process.Pid), true)
	s.listenIn("one", 8080)
	equal(t, "the early connection's answer", must(answer(early))(t), "one")
	equal(t, "the large request came back whole", must(answer(large))(t) == payload, true)
	s.expectPod(eager.wait().result()["address"], "one")
}

func TestTunnelDropsARequestThatItsClientGaveUpOn(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	address := s.address(s.query("wait", "0"))
	impatient, halfClosed := must(connect(address, "abandoned"))(t), must(connect(address, "awaited"))(t)
	check(t, halfClosed.CloseWrite())
	s.awaitConnections(2)
	time.Sleep(time.Second)
	check(t, impatient.Close())
	s.awaitConnections(1)
	var heard syncBuffer
	s.node.Bind(s.namespace+"/one", 8080, serve(t, func(conn *net.TCPConn) {
		line, _ := bufio.NewReader(conn).ReadString('\n')
		fmt.Fprint(io.MultiWriter(&heard, conn), line)
	}))
	s.addService()
	s.addPod("one", "app", "http", 8080)
	s.setReady("one", true)
	equal(t, "the answer", must(answer(halfClosed))(t), "awaited")
	s.awaitConnections(0)
	equal(t, "all that the pod heard", heard.String(), "awaited\n")
}

func TestTunnelSurvivesPassingFaults(t *testing.T) {
	t.Parallel()
	s := newSite(t).withApp()
	flaky := s.m.script("plugin", "mkdir failed-once 2>/dev/null && exit 1; "+reply(credential.V1, s.token("admin")))
	s.expectPod(s.address(s.query("token", "", "command", flaky, "wait", "0")), "one")

	// Its second request is the first upgrade.
	var requests atomic.Int32
	proxy := serve(t, func(near *net.TCPConn) {
		if _, err := http.ReadRequest(bufio.NewReader(near)); err != nil || requests.Add(1) == 2 {
			fmt.Fprint(near, "HTTP/1.1 503\r\n\r\n")
		} else if far, err := net.Dial("tcp", s.Address()); err == nil {
			splice(near, far)
		}
	})
	s.expectPod(s.address(s.query("proxy_url", "http://"+proxy, "wait", "0")), "one")

	// Too few descriptors for these connections, or to look whether the owner lives.
	m := s.m.with("KUBEMINT_SPEC=" + s.cluster.query("token", s.token("admin"), "namespace", s.namespace).String())
	port := testutil.FreePort()
	address := fmt.Sprint("127.0.0.1:", port)
	m.start("", "sh", "-c", fmt.Sprintf("ulimit -n 40; exec kubemint run --forward svc/app:%d:80 -- sh -c 'touch started; exec sleep 600'",
		port))
	eventually(t, "the command starts", func() bool { return exists(m.path("started")) })
	var crowd []*net.TCPConn
	for range 60 {
		crowd = append(crowd, must(connect(address, "echo"))(t))
	}
	time.Sleep(time.Second)
	for _, conn := range crowd {
		_ = conn.SetLinger(0)
		_ = conn.Close()
	}
	s.expectPod(address, "one")
}

// splice accepts a CONNECT request, and joins its two sides.
func splice(near, far net.Conn) {
	fmt.Fprint(near, "HTTP/1.1 200 OK\r\n\r\n")
	go func() {
		_, _ = io.Copy(far, near)
		_ = far.Close()
	}()
	_, _ = io.Copy(near, far)
}

func (s site) awaitConnections(want int) {
	s.t.Helper()
	eventually(s.t, fmt.Sprint("the tunnels hold ", want, " connections"), func() bool {
		n := 0
		for _, status := range s.m.tunnels() {
			n += status.Connections
		}
		return n == want
	})
}

// upgrades returns the verb and status of each of a user's requests to forward.
func (s site) upgrades(user string) (seen []string) {
	for _, r := range must(s.Audit())(s.t) {
		if r.User.Username == user && strings.HasSuffix(r.RequestURI, "/portforward") {
			seen = append(seen, fmt.Sprint(r.Verb, " ", r.ResponseStatus.Code))
		}
	}
	return seen
}

// userWith returns a new user who may see pods and services, and forward with these verbs.
func (s site) userWith(verbs string) string {
	user := unique("user")
	s.do(http.MethodPost, "/apis/rbac.authorization.k8s.io/v1/NS/roles", `{"metadata": {"name": %q}, "rules": [
		{"apiGroups": [""], "resources": ["services"], "verbs": ["get"]}, {"apiGroups": [""], "resources": ["pods"], "verbs": ["list", "watch"]},
		{"apiGroups": [""], "resources": ["pods/portforward"], "verbs": [%s]}]}`, user, verbs)
	s.do(http.MethodPost, "/apis/rbac.authorization.k8s.io/v1/NS/rolebindings", `{"metadata": {"name": %q},
		"roleRef": {"kind": "Role", "name": %[1]q}, "subjects": [{"kind": "User", "name": %[1]q}]}`, user)
	return user
}

func TestTunnelNamesTheMissingVerbs(t *testing.T) {
	t.Parallel()
	s := newSite(t).withApp()
	s.open(s.query("token", s.token("nobody"), "wait", "1h")).fails(1, "403",
		"namespace "+s.namespace+": get on services, list on pods, watch on pods, get on pods/portforward, create on pods/portforward.")
	s.open(s.query("token", s.token(s.userWith(`"delete"`)), "wait", "1h")).fails(1, "403",
		"namespace "+s.namespace+": get on pods/portforward, create on pods/portforward.")
}

// Each transport is tried directly and behind each kind of hop. The host is one
// that only the hop can reach.
func TestTunnelTransportsAndHops(t *testing.T) {
	t.Parallel()
	s := newSite(t).withApp()
	hidden := fmt.Sprint("127.0.0.2:", s.Ports.API)
	var hops atomic.Int32
	dial := func(_ context.Context, _, address string) (net.Conn, error) {
		if address != hidden {
			return nil, errors.New("not the cluster")
		}
		hops.Add(1)
		return net.Dial("tcp", s.Address())
	}
	socks := must(socks5.New(&socks5.Config{Dial: dial}))(t)
	proxy := serve(t, func(near *net.TCPConn) {
		if r, err := http.ReadRequest(bufio.NewReader(near)); err == nil {
			if far, err := dial(r.Context(), "tcp", r.Host); err == nil {
				splice(near, far)
			}
		}
	})

	for _, proxyURL := range []string{"", "http://" + proxy, "socks5://" + serve(t, func(conn *net.TCPConn) { _ = socks.ServeConn(conn) })} {
		for verbs, want := range map[string][]string{`"get", "create"`: {"get 101"}, `"create"`: {"get 403", "create 101"}} {
			user, before := s.userWith(verbs), hops.Load()
			q := s.query("token", s.token(user))
			if proxyURL != "" {
				q = q.with("host", hidden, "proxy_url", proxyURL, "tls_server_name", testutil.ServerName)
			}
			s.expectPod(s.address(q), "one")
			equal(t, "went through the hop", hops.Load() > before, proxyURL != "")
			s.m.run("kubemint", "tunnel", "stop", "svc/app").ok()
			eventually(t, fmt.Sprint("the audit log shows ", want), func() bool { return slices.Equal(slices.Compact(s.upgrades(user)), want) })
		}
	}
}

func TestTunnelKeepsConnectionsApart(t *testing.T) {
	t.Parallel()
	s := newSite(t).withApp()
	for _, verbs := range []string{`"get"`, `"create"`} {
		address := s.address(s.query("token", s.token(s.userWith(verbs))))
		bystander := must(connect(address, "count 100000"))(t)
		stalled := must(connect(address, "flood"))(t)
		must(stalled.Read(make([]byte, 1)))(t)
		for range 3 {
			if _, err := answer(must(connect(address, "reset"))(t)); !errors.Is(err, syscall.ECONNRESET) {
				t.Fatalf("a reset by the pod arrived as %v", err)
			}
			s.expectPod(address, "one")
		}
		check(t, stalled.Close())

		must(bystander.Write(make([]byte, 100_000)))(t)
		check(t, bystander.CloseWrite())
		equal(t, "bytes counted", must(answer(bystander))(t), "100000")

		// The node ends this one while the client's side is open.
		conn := must(connect(address, "name"))(t)
		equal(t, "all that the pod sent", string(must(io.ReadAll(conn))(t)), "one\n")
		check(t, conn.Close())
		s.awaitConnections(0)
	}
}
