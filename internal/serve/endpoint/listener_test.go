package endpoint_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/cluster/kube"
	"github.com/kubemint/kubemint/internal/serve/endpoint"
	"github.com/kubemint/kubemint/internal/serve/proxy"
	"github.com/kubemint/kubemint/internal/testutil"
)

const upstreamToken = "upstream-token"

type client struct {
	*endpoint.Endpoint
	t         *testing.T
	transport http.RoundTripper
}

func start(t *testing.T, target kube.Target, source kube.Credentials) client {
	upstream := proxy.New(proxy.Config{Transport: kube.NewTransport(target, source)})
	e := testutil.Must(endpoint.Start(endpoint.Upstreams{Default: upstream}, endpoint.Options{}))(t)
	t.Cleanup(e.Close)
	config := &rest.Config{TLSClientConfig: rest.TLSClientConfig{CAData: e.CA, NextProtos: []string{"http/1.1"}}}
	return client{e, t, testutil.Must(rest.TransportFor(config))(t)}
}

func before(t *testing.T, handler http.HandlerFunc) client {
	return start(t, kube.Target{Cluster: testutil.APIServer(t, handler)}, kube.Fixed{Token: upstreamToken})
}

func (e client) request(path string) *http.Request {
	req := testutil.Must(http.NewRequest(http.MethodGet, e.URL+path, nil))(e.t)
	req.Header.Set("Authorization", "Bearer "+e.Token)
	return req
}

func (e client) do(req *http.Request) (int, string) {
	resp, err := e.transport.RoundTrip(req)
	testutil.Check(e.t, err)
	defer resp.Body.Close()
	return resp.StatusCode, string(testutil.Must(io.ReadAll(resp.Body))(e.t))
}

func TestARequestArrivesAsItWasSentWithTheOtherToken(t *testing.T) {
	cluster := testutil.APIServer(t, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.RequestURI, " ", r.Header.Values("Authorization"), r.Header.Values("X-Forwarded-For"))
	})
	cluster.Server += "/k8s/clusters/c-1/"
	e := start(t, kube.Target{Cluster: cluster}, kube.Fixed{Token: upstreamToken})
	const path = "/logs/a%2Fb?labelSelector=a;b"
	if _, got := e.do(e.request(path)); got != "/k8s/clusters/c-1"+path+" [Bearer "+upstreamToken+"] []" {
		t.Errorf("got %q", got)
	}
}

func TestOnlyTheTokenAndTheEndpointsOwnNameGetThrough(t *testing.T) {
	e := before(t, func(http.ResponseWriter, *http.Request) { t.Error("the server was reached") })
	for name, tc := range map[string]struct {
		change func(*http.Request)
		want   int
	}{
		"no token":           {func(r *http.Request) { r.Header.Del("Authorization") }, 401},
		"a wrong token":      {func(r *http.Request) { r.Header.Set("Authorization", "Bearer "+e.Token[1:]) }, 401},
		"the upstream token": {func(r *http.Request) { r.Header.Set("Authorization", "Bearer "+upstreamToken) }, 401},
		"another host":       {func(r *http.Request) { r.Host = "other.invalid" }, 421},
		"an absolute URL":    {func(r *http.Request) { r.URL.Opaque = "//other.invalid/api" }, 421},
		"CONNECT":            {func(r *http.Request) { r.Method = http.MethodConnect }, 421},
	} {
		req := e.request("/api")
		tc.change(req)
		if status, body := e.do(req); status != tc.want {
			t.Errorf("%s: %d %s", name, status, body)
		}
	}
}

func TestARedirectGoesBackToTheClient(t *testing.T) {
	other := testutil.APIServer(t, func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") })
	e := before(t, func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, other.Server, http.StatusFound) })
	if status, _ := e.do(e.request("/api/v1/nodes/a/proxy/")); status != http.StatusFound {
		t.Errorf("got %d", status)
	}
}

type failing struct {
	kube.Fixed
	err error
}

func (f failing) Credential(context.Context) (credential.Credential, error) {
	return credential.Credential{}, f.err
}

func TestAFailureIsAStatusWithItsRemedyAndNever404(t *testing.T) {
	down := kube.Target{Cluster: credential.Cluster{Server: fmt.Sprint("https://127.0.0.1:", testutil.FreePort())}}
	missing := diagnose.Failure("no token: %w", &kube.StatusError{Code: http.StatusNotFound}).Fix("Create the account.")
	for _, tc := range []struct {
		source kube.Credentials
		code   int
		want   string
	}{
		{kube.Fixed{Token: upstreamToken}, 503, "that the cluster is running"},
		{failing{err: missing}, 503, "Create the account."},
		{failing{err: diagnose.SignIn("sign-in needed").Fix("Run: kubemint login")}, 401, "kubemint: sign-in needed\n  Run: kubemint login"},
	} {
		e := start(t, down, tc.source)
		code, body := e.do(e.request("/api"))
		var status metav1.Status
		testutil.Check(t, json.Unmarshal([]byte(body), &status))
		if code != tc.code || status.Kind != "Status" || int(status.Code) != code || !strings.Contains(status.Message, tc.want) {
			t.Errorf("got %d %s, want %d with %q", code, body, tc.code, tc.want)
		}
	}
}

func TestAnUpgradeStreamsBothWaysUntilClose(t *testing.T) {
	e := before(t, func(w http.ResponseWriter, r *http.Request) {
		conn, rw, err := http.NewResponseController(w).Hijack()
		if err != nil {
			t.Errorf("the upgrade came by %s", r.Proto)
			return
		}
		defer conn.Close()
		fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: SPDY/3.1\r\n\r\n")
		_, _ = io.Copy(conn, rw)
	})
	req := e.request("/exec")
	req.Header.Set("Connection", "Upgrade")
	req.Header.Set("Upgrade", "SPDY/3.1")
	resp, err := e.transport.RoundTrip(req)
	testutil.Check(t, err)
	defer resp.Body.Close()
	fmt.Fprintln(resp.Body.(io.Writer), "ping")
	lines := bufio.NewReader(resp.Body)
	if got, err := lines.ReadString('\n'); got != "ping\n" {
		t.Fatalf("got %q, %v", got, err)
	}
	e.Close()
	if _, err := lines.ReadByte(); err == nil {
		t.Error("the stream outlives the endpoint")
	}
}

func TestWatchesStreamAndLeaveNoGoroutine(t *testing.T) {
	var open atomic.Int32
	e := before(t, func(w http.ResponseWriter, r *http.Request) {
		open.Add(1)
		defer open.Add(-1)
		fmt.Fprintln(w, "event")
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	})
	idle := runtime.NumGoroutine()
	var watches []io.Closer
	for range 200 {
		resp := testutil.Must(e.transport.RoundTrip(e.request("/watch")))(t) //nolint:bodyclose // below
		testutil.Must(bufio.NewReader(resp.Body).ReadString('\n'))(t)
		watches = append(watches, resp.Body)
	}
	for _, watch := range watches {
		_ = watch.Close()
	}
	for deadline := time.Now().Add(30 * time.Second); open.Load() > 0 || runtime.NumGoroutine() > idle+10; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("%d watches are still open, and %d goroutines have become %d", open.Load(), idle, runtime.NumGoroutine())
		}
	}
}
