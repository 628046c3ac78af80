package kube_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/base/retry"
	"github.com/kubemint/kubemint/internal/cluster/kube"
	"github.com/kubemint/kubemint/internal/testutil"
)

// A minter gives token-1 until that is refused, then token-2, and so on.
type minter struct {
	refusals, calls atomic.Int32
	change          func(c *credential.Credential) error
}

func (m *minter) Credential(context.Context) (credential.Credential, error) {
	m.calls.Add(1)
	c := credential.Credential{Token: fmt.Sprint("long-token-", m.refusals.Load()+1)}
	if m.change == nil {
		return c, nil
	}
	err := m.change(&c)
	return c, err
}

func (m *minter) Refuse(context.Context, credential.Credential, time.Time) { m.refusals.Add(1) }

func newClient(t *testing.T, source kube.Credentials, handler http.HandlerFunc) *kube.Client {
	return kube.NewClient(kube.NewTransport(kube.Target{Cluster: testutil.APIServer(t, handler)}, source))
}

// post sends a body that cannot be rewound, as a proxy's is.
func post(c *kube.Client, body string) (status int, answer string, err error) {
	req, _ := http.NewRequest(http.MethodPost, c.URL("/"), io.NopCloser(strings.NewReader(body)))
	resp, err := c.RoundTrip(req)
	if err != nil {
		return 0, "", err
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	return resp.StatusCode, string(data), err
}

func echoFor(token string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if r.Header.Get("Authorization") != "Bearer "+token {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		_, _ = w.Write(body)
	}
}

func TestA401CostsOneMintAndEachRequestIsRepeated(t *testing.T) {
	source := &minter{}
	c := newClient(t, source, echoFor("long-token-2"))
	var all sync.WaitGroup
	for i := range 30 {
		all.Go(func() {
			if status, answer, err := post(c, fmt.Sprint("body ", i)); status != http.StatusOK || answer != fmt.Sprint("body ", i) {
				t.Errorf("request %d: %d %q, %v", i, status, answer, err)
			}
		})
	}
	all.Wait()
	if source.calls.Load() != 2 || source.refusals.Load() != 1 {
		t.Errorf("%d mints and %d refusals, want 2 and 1", source.calls.Load(), source.refusals.Load())
	}
}

func TestABodyIsRepeatedUpToTheStatedSize(t *testing.T) {
	for size, want := range map[int]int{kube.MaxRetriedBody: http.StatusOK, kube.MaxRetriedBody + 1: http.StatusUnauthorized} {
		c, body := newClient(t, &minter{}, echoFor("long-token-2")), strings.Repeat("x", size)
		if status, _, err := post(c, body); status != want {
			t.Errorf("%d bytes: %d, %v; want %d", size, status, err, want)
		}
		if status, answer, err := post(c, body); status != http.StatusOK || answer != body {
			t.Errorf("%d bytes, with the new token: %d, %d bytes, %v", size, status, len(answer), err)
		}
	}
}

func TestARequestThatMayHaveBeenCarriedOutIsNotRepeated(t *testing.T) {
	for name, fault := range map[string]func(http.ResponseWriter){
		"500":        func(w http.ResponseWriter) { w.WriteHeader(http.StatusInternalServerError) },
		"a cut line": func(http.ResponseWriter) { panic(http.ErrAbortHandler) },
	} {
		var seen atomic.Int32
		c := newClient(t, &minter{}, func(w http.ResponseWriter, _ *http.Request) {
			seen.Add(1)
			fault(w)
		})
		if status, _, _ := post(c, "create"); status == http.StatusOK || seen.Load() != 1 {
			t.Errorf("after %s: status %d, and the server saw it %d times", name, status, seen.Load())
		}
	}
}

func TestAServerThatRefusesAllCausesNoMintForEachRequest(t *testing.T) {
	source := &minter{}
	c := newClient(t, source, echoFor("another"))
	for range 20 {
		_, err := kube.Get[struct{}](t.Context(), c, "/api")
		testutil.Fails(t, err, 1, "401 Unauthorized: the token is opaque", "Check that it is current")
	}
	if source.calls.Load() != 2 {
		t.Errorf("%d mints, want 2", source.calls.Load())
	}
}

func TestWaitingRequestsShareAFailedMint(t *testing.T) {
	source := &minter{change: func(*credential.Credential) error {
		time.Sleep(300 * time.Millisecond)
		return errors.New("the issuer is down")
	}}
	c := newClient(t, source, echoFor(""))
	var all sync.WaitGroup
	for range 20 {
		all.Go(func() {
			if _, _, err := post(c, ""); err == nil || kube.Unreachable(err) {
				t.Errorf("got %v, want the mint's error", err)
			}
		})
	}
	all.Wait()
	if source.calls.Load() > 5 {
		t.Errorf("20 requests caused %d mints", source.calls.Load())
	}
}

func TestANewCertificateGetsNewConnections(t *testing.T) {
	ca, serial := testutil.Must(testutil.NewCA())(t), 0
	source := &minter{change: func(c *credential.Credential) error {
		serial++
		pair, err := ca.Issue(fmt.Sprint("user-", serial), time.Hour)
		*c = credential.Credential{Certificate: pair.Certificate, Key: pair.Key}
		return err
	}}
	c := newClient(t, source, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.TLS.PeerCertificates[0].Subject.CommonName)
	})
	for i, want := range []string{"user-1", "user-1", "user-2"} {
		if i == 2 {
			c.Reset()
		}
		if _, got, err := post(c, ""); got != want {
			t.Errorf("got %q, %v; want %s", got, err, want)
		}
	}
}

func TestTheCredentialGoesToNoOtherHostAndIsNeverShown(t *testing.T) {
	other := testutil.APIServer(t, func(http.ResponseWriter, *http.Request) { t.Error("the other server was reached") })
	c := newClient(t, &minter{}, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Location", other.Server)
		http.Error(w, "you sent "+r.Header.Get("Authorization"), http.StatusTemporaryRedirect)
	})
	if _, page, _ := post(c, ""); page != "you sent Bearer [redacted]\n" {
		t.Errorf("got %q", page)
	}
	_, err := (&http.Client{Transport: c.Transport}).Get(c.URL("/")) //nolint:bodyclose // there is none
	testutil.Fails(t, err, 1, "is not sent to "+other.Server)
}

func TestImpersonationAndTheDialer(t *testing.T) {
	cluster := testutil.APIServer(t, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.Header.Get("Impersonate-User"), r.Header.Values("Impersonate-Group"))
	})
	address := strings.TrimPrefix(cluster.Server, "https://")
	cluster.Server = "https://example.com" // on httptest's certificate, and never looked up
	c := kube.NewClient(kube.NewTransport(kube.Target{
		Cluster: cluster, As: kube.Impersonation{UserName: "viewer", Groups: []string{"a", "b"}},
		Dial: func(context.Context, string, string) (net.Conn, error) { return net.Dial("tcp", address) },
	}, &minter{}))
	if _, got, err := post(c, ""); got != "viewer[a b]" {
		t.Errorf("got %q, %v", got, err)
	}
	req, _ := http.NewRequest(http.MethodGet, c.URL("/"), nil)
	req.Header.Set("Impersonate-Group", "system:masters")
	if _, err := c.RoundTrip(req); !errors.Is(err, kube.ErrOwnImpersonation) { //nolint:bodyclose // there is none
		t.Errorf("got %v", err)
	}
}

func TestTheClientWaitsOutA429(t *testing.T) {
	var times []time.Time
	c := newClient(t, &minter{}, func(w http.ResponseWriter, r *http.Request) {
		times = append(times, time.Now())
		if len(times) == 1 || r.URL.Path == "/busy" {
			w.Header().Set("Retry-After", r.URL.Query().Get("pause"))
			w.WriteHeader(http.StatusTooManyRequests)
		}
		fmt.Fprint(w, "{}")
	})
	testutil.Must(kube.Get[struct{}](t.Context(), c, "/api?pause=1"))(t)
	if len(times) != 2 || times[1].Sub(times[0]) < time.Second {
		t.Errorf("requests at %v, want two a second apart", times)
	}
	_, err := kube.Get[struct{}](t.Context(), c, "/busy?pause=600")
	if throttled, ok := errors.AsType[retry.Throttled](err); !ok || throttled.RetryAfter() != 10*time.Minute {
		t.Errorf("got %v, want the pause that is too long to wait for", err)
	}
}

func TestAnAnswerOverTheLimitIsRefusedByName(t *testing.T) {
	c := newClient(t, &minter{}, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, kube.MaxReply+1)) })
	_, err := kube.Get[struct{}](t.Context(), c, "/api")
	testutil.Fails(t, err, 1, "larger than 64 MiB")
}

// A resolver waits 5 s for each nameserver, twice.
func TestADialOutlastsADeadNameserver(t *testing.T) {
	if kube.DialTimeout < 30*time.Second {
		t.Errorf("the dial timeout is %s, and kubectl's 30s", kube.DialTimeout)
	}
}

func TestWaitReady(t *testing.T) {
	const named = `{"message": "forbidden: User \"alice\" cannot get path"}`
	for name, tc := range map[string]struct {
		codes    []int
		body     string
		timedOut bool
		want     string
	}{
		"a cluster that starts": {codes: []int{503, 401, 403, 200}, body: `{"kind": "APIVersions"}`},
		"closed discovery":      {codes: []int{403}, body: named},
		"a stranger":            {codes: []int{403}, body: "{}", want: "not recognised"},
		"no right to act as":    {codes: []int{403}, body: strings.Replace(named, "get path", "impersonate", 1), want: "cannot impersonate"},
		"another service":       {codes: []int{404}, want: "does not answer as a Kubernetes API server"},
		"a gateway reloads":     {codes: []int{404, 404, 200}, body: `{"kind": "APIVersions"}`},
		"never ready":           {codes: []int{503}, timedOut: true, want: "503"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var asked atomic.Int32
			c := newClient(t, &minter{}, func(w http.ResponseWriter, _ *http.Request) {
				w.WriteHeader(tc.codes[min(int(asked.Add(1)), len(tc.codes))-1])
				fmt.Fprint(w, tc.body)
			})
			timedOut, err := c.WaitReady(t.Context(), kube.Wait{RetryFor: 3 * time.Second, Timeout: 3 * time.Second})
			if timedOut != tc.timedOut || (err == nil) != (tc.want == "") || err != nil && !strings.Contains(err.Error(), tc.want) {
				t.Errorf("got %v, %v", timedOut, err)
			}
		})
	}
}
