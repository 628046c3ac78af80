package portforward

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"net/http"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/cluster/kube"
	"github.com/kubemint/kubemint/internal/serve/portforward/pods"
	"github.com/kubemint/kubemint/internal/serve/portforward/spdy"
	"github.com/kubemint/kubemint/internal/testutil/kubetest"
)

// A cluster has the pods a and b behind svc/app. Each answers one request with "POD TOKEN REQUEST".
// After the request "stay" the connection stays open, and "ignore" gets no answer.
type cluster struct {
	kubetest.Objects
	token    atomic.Value
	dials    atomic.Int32 // requests to upgrade, of either kind
	sessions atomic.Int32
	// intercept may answer a dial itself, and then returns true.
	intercept func(w http.ResponseWriter, req *http.Request) bool
	// failure is what the node reports for a pod, once it has taken the request.
	failure map[string]string
	// busy is how long the node takes to report that, after it has closed the data.
	busy time.Duration
	// sandboxEnded makes the node refuse each new stream at once.
	sandboxEnded atomic.Bool
	// changed ends the watches, so that the pods are listed again.
	changed atomic.Pointer[chan struct{}]
	reports chan error
}

func (c *cluster) Credential(context.Context) (credential.Credential, error) {
	return credential.Credential{Token: c.token.Load().(string)}, nil
}

func (*cluster) Refuse(context.Context, credential.Credential, time.Time) {}

func (c *cluster) forwarder(t *testing.T) *Forwarder {
	c.token.Store("first")
	c.Put("/api/v1/namespaces/ns/services", `{"metadata": {"name": "app"},
		"spec": {"selector": {"app": "app"}, "ports": [{"protocol": "TCP", "port": 80, "targetPort": 8080}]}}`)
	for _, name := range []string{"a", "b"} {
		c.putPod(name, "app", "Running", "first")
	}
	target, _ := pods.ParseTarget("svc/app")
	target.Namespace, target.Port = "ns", "80"
	c.reports = make(chan error, 100)
	return New(t.Context(), kubetest.ClientAs(t, c, c), target, func(err error) { c.reports <- err })
}

func (c *cluster) putPod(name, app, phase, container string) {
	c.Put("/api/v1/namespaces/ns/pods", `{"metadata": {"name": %q, "uid": %[1]q, "labels": {"app": %q}}, "status": {"phase": %q,
		"conditions": [{"type": "Ready", "status": "True"}], "containerStatuses": [{"containerID": %q}]}}`, name, app, phase, container)
	if old := c.changed.Swap(new(make(chan struct{}))); old != nil {
		close(*old)
	}
}

// reported returns all that the forwarder has reported since the last call.
func (c *cluster) reported() (text string) {
	synctest.Wait()
	for len(c.reports) > 0 {
		text += diagnose.Explain(<-c.reports).Text("")
	}
	return text
}

func (c *cluster) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	if req.URL.Query().Has("watch") {
		_ = http.NewResponseController(w).Flush()
		select {
		case <-*c.changed.Load():
		case <-req.Context().Done():
		}
		return
	}
	if path.Base(req.URL.Path) != "portforward" {
		c.Objects.ServeHTTP(w, req)
		return
	}
	c.dials.Add(1)
	if c.intercept != nil && c.intercept(w, req) {
		return
	}
	if req.Method == http.MethodGet {
		http.Error(w, "no WebSocket here", http.StatusBadRequest)
		return
	}
	conn, _, _ := http.NewResponseController(w).Hijack()
	defer conn.Close()
	c.sessions.Add(1)
	fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: SPDY/3.1\r\n\r\n")
	c.node(conn, path.Base(path.Dir(req.URL.Path)), strings.TrimPrefix(req.Header.Get("Authorization"), "Bearer "))
}

// node speaks just enough SPDY. A connection's error stream has the number before its data stream.
func (c *cluster) node(conn net.Conn, pod, token string) {
	const synStream, synReply, ping, fin = 0x80030001, 0x80030002, 0x80030006, 1 << 24
	send := func(first, flags uint32, body string) {
		header := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, first), flags|uint32(len(body)))
		_, _ = conn.Write(append(header, body...))
	}
	ended := map[uint32]bool{}
	for {
		var header struct{ First, Length uint32 }
		if binary.Read(conn, binary.BigEndian, &header) != nil {
			return
		}
		body := make([]byte, header.Length&^fin)
		_, _ = io.ReadFull(conn, body)
		switch id := header.First; {
		case id == synStream:
			send(synReply, 0, string(body[:4]))
			if opened := binary.BigEndian.Uint32(body); opened%4 == 3 && c.sandboxEnded.Load() {
				send(opened-2, fin, `failed to find sandbox "1f2e" in store: not found`)
			} else if opened%4 == 3 && header.Length&fin != 0 && c.failure[pod] != "" {
				send(opened-2, fin, c.failure[pod])
			}
		case id == ping:
			send(ping, 0, string(body))
		case ended[id], string(body) == "ignore":
		case c.failure[pod] != "":
			ended[id] = true
			send(id, fin, "")
			time.AfterFunc(c.busy, func() { send(id-2, fin, c.failure[pod]) })
		case string(body) == "stay":
			send(id, 0, pod)
		case len(body) > 0:
			ended[id] = true
			send(id, fin, fmt.Sprintf("%s %s %s", pod, token, body))
			send(id-2, fin, "")
		}
	}
}

func send(t *testing.T, f *Forwarder, request string) net.Conn {
	near, far := net.Pipe()
	go f.ServeConn(t.Context(), far, time.Minute)
	go func() { _, _ = io.WriteString(near, request) }()
	return near
}

func expectAnswer(t *testing.T, f *Forwarder, want string) {
	t.Helper()
	got, _ := io.ReadAll(send(t, f, "hello"))
	if string(got) != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestConnectionsStayWithOnePodAndShareASession(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := new(cluster)
		f := c.forwarder(t)
		for range 3 {
			expectAnswer(t, f, "a first hello")
		}
		if n := c.sessions.Load(); n != 1 {
			t.Errorf("%d sessions, want 1", n)
		}
	})
}

func TestARequestIsSentAgainOnlyIfNoPodCanHaveSeenIt(t *testing.T) {
	for failure, want := range map[string]string{"dial tcp: connection refused": "b first hello", "something else": ""} {
		synctest.Test(t, func(t *testing.T) {
			c := &cluster{failure: map[string]string{"a": failure}}
			expectAnswer(t, c.forwarder(t), want)
		})
	}
}

func TestABusyNodesRefusalIsNotTakenForAnEmptyAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := &cluster{failure: map[string]string{"a": "connection refused"}, busy: 500 * time.Millisecond}
		expectAnswer(t, c.forwarder(t), "b first hello")
	})
}

func TestALargeRequestThatHasWaitedOutlastsABusyNodesRefusal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		c := &cluster{failure: map[string]string{"a": "connection refused"}, busy: 500 * time.Millisecond}
		c.intercept = func(w http.ResponseWriter, _ *http.Request) bool {
			early := time.Since(start) < time.Second
			if early {
				w.WriteHeader(http.StatusTooManyRequests)
			}
			return early
		}
		got, _ := io.ReadAll(send(t, c.forwarder(t), "hello"+strings.Repeat(".", 2*maxReplay)))
		if !strings.HasPrefix(string(got), "b first hello") {
			t.Errorf("got %.20q", got)
		}
	})
}

func TestCheckNamesThePodThatRefuses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := &cluster{failure: map[string]string{"a": "connection refused", "b": "connection refused"}}
		err := c.forwarder(t).Check(t.Context(), 5*time.Second)
		if err == nil || !strings.Contains(err.Error(), "is Ready, but its port 8080 cannot be reached: connection refused") {
			t.Errorf("got %v", err)
		}
	})
}

func TestAClientThatGivesUpDoesNotMoveTheTunnel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var slow atomic.Bool
		slow.Store(true)
		c := &cluster{intercept: func(http.ResponseWriter, *http.Request) bool {
			if slow.Load() {
				time.Sleep(5 * time.Second)
			}
			return false
		}}
		f := c.forwarder(t)
		impatient := send(t, f, "never mind")
		time.Sleep(2 * time.Second)
		_ = impatient.Close()
		time.Sleep(time.Minute)
		slow.Store(false)
		expectAnswer(t, f, "a first hello")
	})
}

func TestWaitingConnectionsShareOnePause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var refused atomic.Int32
		start := time.Now()
		c := &cluster{intercept: func(w http.ResponseWriter, _ *http.Request) bool {
			if time.Since(start) >= 10*time.Second {
				return false
			}
			refused.Add(1)
			w.Header().Set("Retry-After", "5")
			w.WriteHeader(http.StatusTooManyRequests)
			return true
		}}
		f := c.forwarder(t)
		var clients sync.WaitGroup
		for range 50 {
			clients.Go(func() { expectAnswer(t, f, "a first hello") })
			time.Sleep(time.Millisecond)
		}
		clients.Wait()
		if n, took := refused.Load(), time.Since(start); n != 2 || took > 15*time.Second {
			t.Errorf("%d dials were refused, and the last answer came after %s", n, took)
		}
	})
}

func TestResetLeavesNoSessionOfTheOldAccount(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := new(cluster)
		f := c.forwarder(t)
		busy, far := net.Pipe()
		go f.ServeConn(t.Context(), far, time.Minute)
		time.Sleep(time.Second)
		expectAnswer(t, f, "a first hello")

		c.token.Store("second")
		f.Reset()
		_, _ = io.WriteString(busy, "late")
		if got, _ := io.ReadAll(busy); string(got) != "a first late" {
			t.Errorf("the open connection got %q", got)
		}
		expectAnswer(t, f, "a second hello")
	})
}

// stay makes a connection that reaches its pod. The channel is closed when it ends.
func stay(t *testing.T, f *Forwarder) <-chan struct{} {
	conn, ended := send(t, f, "stay"), make(chan struct{})
	if _, err := conn.Read(make([]byte, 1)); err != nil {
		t.Error(err)
	}
	go func() {
		_, _ = conn.Read(make([]byte, 1))
		close(ended)
	}()
	return ended
}

func TestOnlyABurstSharesSessions(t *testing.T) {
	for pause, want := range map[time.Duration]int32{time.Millisecond: burstSessions, time.Second: 40} {
		synctest.Test(t, func(t *testing.T) {
			c := new(cluster)
			f := c.forwarder(t)
			stay(t, f) // no burst joins this one
			time.Sleep(burstWindow)
			for range 40 {
				stay(t, f)
				time.Sleep(pause)
			}
			if n := c.sessions.Load() - 1; n != want {
				t.Errorf("%d sessions for connections that came %s apart, want %d", n, pause, want)
			}
		})
	}
}

func TestAConnectionEndsWithItsPodOrSandbox(t *testing.T) {
	for name, test := range map[string]struct {
		app, phase, container string
		sandboxEnded          bool
		report                string
	}{
		"the pod ends":           {"app", "Failed", "first", false, "a connection to pod a was reset: pod a has ended\n"},
		"the sandbox ends":       {"app", "Running", "second", true, "a connection to pod a was reset: the sandbox of pod a has ended\n"},
		"a container restarts":   {"app", "Running", "second", false, ""},
		"the pod leaves svc/app": {"blue", "Running", "first", false, ""},
	} {
		synctest.Test(t, func(t *testing.T) {
			c := new(cluster)
			ended := stay(t, c.forwarder(t))
			synctest.Wait()
			c.sandboxEnded.Store(test.sandboxEnded)
			c.putPod("a", test.app, test.phase, test.container)
			limit := 5 * time.Second
			if test.report == "" {
				limit = time.Hour
			}
			select {
			case <-ended:
			case <-time.After(limit):
			}
			if got := c.reported(); got != test.report {
				t.Errorf("%s: reported %q, want %q", name, got, test.report)
			}
		})
	}
}

func TestConnectionWaitBoundsTheWaitForAFirstByte(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := new(cluster)
		conn, start := send(t, c.forwarder(t), "ignore"), time.Now()
		time.Sleep(30 * time.Second)
		_, _ = io.WriteString(conn, "ignore") // a client that sends is not waiting
		_, _ = io.ReadAll(conn)
		if took, got := time.Since(start), c.reported(); took != 90*time.Second || !strings.Contains(got, "sent nothing within connection_wait") {
			t.Errorf("after %s: %s", took, got)
		}
	})
}

func TestASlowUpgradeIsNotBlamedOnTheCredential(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := &cluster{intercept: func(_ http.ResponseWriter, req *http.Request) bool {
			<-req.Context().Done()
			return true
		}}
		if err := c.forwarder(t).Check(t.Context(), 5*time.Second); err == nil || !strings.Contains(err.Error(), errNotOpened.Error()) {
			t.Errorf("got %v", err)
		}
	})
}

func TestTheNodesErrorsInBrief(t *testing.T) {
	const preamble = `error forwarding port 80 to pod 1f2e, uid : failed to execute portforward in network namespace "/run/netns/cni-1": `
	for text, want := range map[string]string{
		"read tcp4 127.0.0.1:1->127.0.0.1:80: read: connection timed out": "the pod's network is gone",
		"something new": "something new",
	} {
		if got := inBrief(spdy.RemoteError(preamble + text)); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestConnectionsShareAnOpenSessionWhenAGatewayAllowsNoMore(t *testing.T) {
	for _, test := range []struct {
		code    int
		message string
		shares  bool
	}{
		{http.StatusTooManyRequests, "quota exceeded for active streams", true},
		{http.StatusForbidden, "too many concurrent kubernetes connections", true},
		{http.StatusForbidden, `User "ci" cannot create resource "pods/portforward"`, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			c := new(cluster)
			c.intercept = func(w http.ResponseWriter, _ *http.Request) bool {
				full := c.sessions.Load() >= 2
				if full {
					w.WriteHeader(test.code)
					_, _ = w.Write(kube.StatusJSON(test.code, "", test.message))
				}
				return full
			}
			f := c.forwarder(t)
			stay(t, f)
			stay(t, f)
			for _, pause := range []time.Duration{burstWindow, maxAge} {
				time.Sleep(pause)
				start := time.Now()
				got, _ := io.ReadAll(send(t, f, "hello"))
				if shared := string(got) == "a first hello" && time.Since(start) < time.Second; shared != test.shares {
					t.Errorf("%s: got %q after %s", test.message, got, time.Since(start))
				}
			}
		})
	}
}

func TestAnOldSessionTakesNoConnectionWhileANewOneCanBeHad(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := new(cluster)
		f := c.forwarder(t)
		expectAnswer(t, f, "a first hello")
		time.Sleep(maxAge + time.Second)
		expectAnswer(t, f, "a first hello")
		if n := c.sessions.Load(); n != 2 {
			t.Errorf("%d sessions, want 2", n)
		}
	})
}
