package session

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/kubemint/kubemint/internal/app/provider/clusterstate"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/serve/apischema"
	"github.com/kubemint/kubemint/internal/serve/endpoint"
)

const (
	goodToken = "token-that-is-good"
	object    = "/api/v1/namespaces/default/configmaps/one"
)

// A fakeCluster accepts any token that starts with goodToken, as the user after its @, and holds every object.
type fakeCluster struct {
	*httptest.Server
	uid     atomic.Value // of kube-system; "" hides it
	expired atomic.Bool
	gateway atomic.Value // a func(*http.Request) int, whose code other than 0 answers in the cluster's place
}

func (c *fakeCluster) behind(gateway func(*http.Request) int) { c.gateway.Store(gateway) }

func newCluster(t *testing.T, uid string) *fakeCluster {
	c := &fakeCluster{}
	c.uid.Store(uid)
	c.behind(func(*http.Request) int { return 0 })
	c.Server = httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		code := c.gateway.Load().(func(*http.Request) int)(r)
		if code != 0 {
			http.Error(w, http.StatusText(code), code)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		switch {
		case c.expired.Load() || !strings.HasPrefix(r.Header.Get("Authorization"), "Bearer "+goodToken):
			w.WriteHeader(http.StatusUnauthorized)
		case strings.HasSuffix(r.URL.Path, "/selfsubjectreviews"):
			_, user, _ := strings.Cut(r.Header.Get("Authorization"), "@")
			fmt.Fprintf(w, `{"status": {"userInfo": {"username": %q}}}`, user)
		case r.URL.Path == "/api":
			fmt.Fprint(w, `{"kind": "APIVersions"}`)
		case c.uid.Load() == "" && strings.HasSuffix(r.URL.Path, "/kube-system"):
			w.WriteHeader(http.StatusForbidden)
		default:
			fmt.Fprintf(w, `{"apiVersion": "v1", "kind": "Thing", "metadata": {"uid": %q}}`, c.uid.Load())
		}
	}))
	t.Cleanup(c.Close)
	return c
}

// settings are known ones for c, on a new machine.
func (c *fakeCluster) settings(t *testing.T) Settings {
	document, err := apischema.Embedded()
	check(t, err)
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.Certificate().Raw})
	vars := environ.Vars{environ.CacheDirVar + "=" + filepath.Join(t.TempDir(), "cache"), environ.StoreVar + "=file"}
	return Settings{
		Spec:     spec.Spec{"host": c.URL, "cluster_ca_certificate": string(ca), "token": goodToken, "wait": "2s"},
		Env:      environ.Environment{Dir: t.TempDir(), Vars: vars, Executable: "/no/provider"},
		Document: document,
	}
}

func (s Settings) with(key, value string) Settings {
	s.Spec = s.Spec.With(spec.Spec{key: value})
	if value == "" {
		delete(s.Spec, key)
	}
	return s
}

// unknown makes these keys unknown, or else the address and the token.
func (s Settings) unknown(keys ...string) Settings {
	if len(keys) == 0 {
		keys = []string{"host", "cluster_ca_certificate", "token"}
	}
	s.Spec, s.Gaps, s.Unknown = s.Spec.With(nil), spec.Spec{}, true
	for _, key := range keys {
		delete(s.Spec, key)
		s.Gaps[key] = clusterstate.Unknown
	}
	return s
}

func (s Settings) gone(st *clusterstate.State) Settings {
	s.GoneForRun = []string{"another", st.ID}
	return s
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func fails(t *testing.T, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want %q", parts)
	}
	for _, part := range parts {
		if text := diagnose.Explain(err).String(); !strings.Contains(text, part) {
			t.Errorf("%q is missing from %s", part, text)
		}
	}
}

func (s Settings) empty() Settings {
	s.Spec = spec.Spec{"host": "https://", "wait": "2s"}
	return s
}

// start plays a new provider process.
func start(t *testing.T, settings Settings) *Session {
	s := New(settings)
	t.Cleanup(s.Close)
	return s
}

func save(t *testing.T, settings Settings) *clusterstate.State {
	t.Helper()
	st, _, err := start(t, settings).Save(t.Context(), nil, NothingPending)
	check(t, err)
	return st
}

// A planned run is what a plan has left.
type planned struct {
	*Session
	ref      string
	state    *clusterstate.State // refreshed
	pending  Pending
	warnings []Warning
}

// tryPlan makes the calls that the engines make for a plan.
func tryPlan(t *testing.T, settings Settings, st *clusterstate.State) (p planned, err error) {
	p.Session = start(t, settings)
	if st != nil {
		p.state, p.pending, err = p.Refresh(t.Context(), st)
	}
	if err == nil {
		p.ref, p.warnings, err = p.Plan(t.Context())
	}
	return p, err
}

func plan(t *testing.T, settings Settings, st *clusterstate.State) planned {
	t.Helper()
	p, err := tryPlan(t, settings, st)
	check(t, err)
	return p
}

func planError(t *testing.T, settings Settings, st *clusterstate.State) error {
	_, err := tryPlan(t, settings, st)
	return err
}

// apply makes the calls that the engines make for p's apply, up to the endpoint.
func (p planned) apply(t *testing.T, settings Settings) (s *Session, st *clusterstate.State, err error) {
	s, st = start(t, settings), p.state
	if p.pending != NothingPending || st == nil {
		st, _, err = s.Save(t.Context(), st, p.pending)
	}
	if err == nil {
		_, _, err = s.Connect(t.Context(), p.ref)
	}
	return s, st, err
}

func call(t *testing.T, served *endpoint.Endpoint, method string) string {
	t.Helper()
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(served.CA)
	request, err := http.NewRequest(method, served.URL+object, nil)
	check(t, err)
	request.Header.Set("Authorization", "Bearer "+served.Token)
	response, err := (&http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{RootCAs: roots}}).RoundTrip(request)
	check(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	check(t, err)
	return fmt.Sprint(response.StatusCode, " ", string(body))
}

// answers checks the codes that a read, a delete and an update get, as in "200 403 403". It returns the read's answer.
func answers(t *testing.T, s *Session, ref, want string) error {
	t.Helper()
	connection, _, err := s.Connect(t.Context(), ref)
	check(t, err)
	e, err := connection.Serve(t.Context())
	check(t, err)
	defer e.Close()
	read := call(t, e.Main, http.MethodGet)
	if got := read[:4] + call(t, e.Helm, http.MethodDelete)[:4] + call(t, e.Main, http.MethodPut)[:3]; got != want {
		t.Errorf("a read, a delete and an update got %s, want %s: %s", got, want, read)
	}
	return errors.New(read)
}
