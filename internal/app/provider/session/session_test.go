package session

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/kubemint/kubemint/internal/app/provider/apischema"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/serve/endpoint"
)

const (
	goodToken  = "token-that-is-good"
	object     = "/api/v1/namespaces/default/configmaps/one"
	helmLookUp = "/api/v1/namespaces/default/secrets?labelSelector=name%3Dweb,owner%3Dhelm"
)

// A fakeCluster accepts goodToken, and holds every object.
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
		case r.URL.Path == "/api":
			fmt.Fprint(w, `{"kind": "APIVersions"}`)
		case c.uid.Load() == "" && strings.HasSuffix(r.URL.Path, "/kube-system"):
			w.WriteHeader(http.StatusForbidden)
		default:
			fmt.Fprintf(w, `{"metadata": {"uid": %q}}`, c.uid.Load())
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
		Env:      environ.Environment{Dir: t.TempDir(), Vars: vars, Executable: "/provider"},
		Document: document,
	}
}

func (s Settings) with(key, value string) Settings {
	s.Spec = s.Spec.With(spec.Spec{key: value})
	return s
}

// unknown also changes a known value, which must never join the remembered ones.
func (s Settings) unknown() Settings {
	s.Spec, s.Unknown = spec.Spec{"token": "a new token", "wait": "2s"}, true
	return s
}

func (s Settings) gone(memory *Memory) Settings {
	s.ClusterGone = memory.ID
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

// start plays a new provider process that has been shown memory.
func start(t *testing.T, settings Settings, memory *Memory) *Session {
	s := New(settings)
	t.Cleanup(s.Close)
	s.Remember(memory)
	return s
}

func save(t *testing.T, settings Settings, previous *Memory) *Memory {
	t.Helper()
	memory, _, err := start(t, settings, previous).Save(t.Context(), previous)
	check(t, err)
	return memory
}

func plan(t *testing.T, s *Session) string {
	t.Helper()
	ref, _, err := s.Plan(t.Context())
	check(t, err)
	return ref
}

func planError(t *testing.T, settings Settings, memory *Memory) error {
	_, _, err := start(t, settings, memory).Plan(t.Context())
	return err
}

func serve(t *testing.T, s *Session, ref string) *Endpoints {
	t.Helper()
	connection, _, err := s.Connect(t.Context(), ref)
	check(t, err)
	endpoints, err := connection.Serve(t.Context())
	check(t, err)
	return endpoints
}

func call(t *testing.T, served *endpoint.Endpoint, method, uri string) int {
	t.Helper()
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(served.CA)
	request, err := http.NewRequest(method, served.URL+uri, nil)
	check(t, err)
	request.Header.Set("Authorization", "Bearer "+served.Token)
	response, err := (&http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{RootCAs: roots}}).RoundTrip(request)
	check(t, err)
	defer response.Body.Close()
	return response.StatusCode
}

// answers checks the codes that a read and a delete get.
func answers(t *testing.T, s *Session, ref string, read, remove int) {
	t.Helper()
	e := serve(t, s, ref)
	got := [2]int{call(t, e.Main, http.MethodGet, object), call(t, e.Helm, http.MethodDelete, object)}
	if got != [2]int{read, remove} {
		t.Errorf("a read and a delete got %d, want %d and %d", got, read, remove)
	}
	check(t, e.Close())
}

func TestEachModeAtPlanAndThenAtApply(t *testing.T) {
	settings := newCluster(t, "one").settings(t)
	memory := save(t, settings, nil)
	for name, test := range map[string]struct {
		settings     Settings
		memory       *Memory
		read, remove int
	}{
		"live":                       {settings, memory, 200, 200},
		"remembered":                 {settings.unknown(), memory, 200, 403},
		"stand-in":                   {settings.unknown(), nil, 503, 503},
		"gone and unknown":           {settings.unknown().gone(memory), memory, 404, 503},
		"called gone, but answering": {settings.gone(memory), memory, 200, 200},
	} {
		t.Run(name, func(t *testing.T) {
			planning := start(t, test.settings, test.memory)
			ref := plan(t, planning)
			answers(t, planning, ref, test.read, test.remove)
			answers(t, start(t, settings, nil), ref, 200, 200)
		})
	}
}

func TestAnApplyFindsOnlyTheClusterThatWasPlanned(t *testing.T) {
	for name, test := range map[string]struct {
		before, after string
		moves, same   bool
	}{
		"a new address":                {"one", "one", true, true},
		"a successor at a new address": {"one", "two", true, false},
		"a successor at the same one":  {"one", "two", false, false},
		"no UID, the same address":     {"", "", false, true},
		"no UID, a new address":        {"", "", true, false},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, test.before)
			settings := c.settings(t)
			ref := plan(t, start(t, settings.unknown(), save(t, settings, nil)))
			if test.moves {
				c = newCluster(t, "")
			}
			c.uid.Store(test.after)
			_, _, err := start(t, c.settings(t), nil).Connect(t.Context(), ref)
			if test.same {
				check(t, err)
				return
			}
			fails(t, err, "lead to another", "Plan and apply again")
		})
	}
}

func TestClusterGoneCoversOneOutage(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "one")
	settings := c.settings(t)
	memory := save(t, settings, nil)
	c.Close()
	fails(t, planError(t, settings, memory), "cannot reach", `cluster_gone = "`+memory.ID+`"`)

	settings = settings.gone(memory)
	planning := start(t, settings, memory)
	ref := plan(t, planning)
	answers(t, planning, ref, 404, 503)
	// Only a refresh sees absence.
	answers(t, start(t, settings, nil), ref, 503, 503)

	if !planning.Outdates(t.Context(), memory) {
		t.Error("no update is planned, so cluster_gone would stay in force")
	}
	next := save(t, settings, memory)
	fails(t, planError(t, settings, next), "cannot reach", `cluster_gone = "`+next.ID+`"`)
}

func TestClusterGoneNeverCoversARefusalOrAFailedMint(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "one")
	settings := c.settings(t)
	memory := save(t, settings, nil)
	c.expired.Store(true)
	fails(t, planError(t, settings.gone(memory), memory), "401")
	fails(t, planError(t, settings.unknown(), memory), "401", "-target")

	c.Close()
	delete(settings.Spec, "token")
	fails(t, planError(t, settings.with("command", "./no-such-plugin").gone(memory), memory), "no-such-plugin")
}

func TestSecretsStayOutOfTheStateUnlessAskedFor(t *testing.T) {
	c := newCluster(t, "one")
	settings := c.settings(t)
	memory, warnings, err := start(t, settings, nil).Save(t.Context(), nil)
	check(t, err)
	if len(warnings) != 1 {
		t.Fatalf("got the warnings %v", warnings)
	}
	fails(t, warnings[0].Err, "leaves out token", "remember_secrets")
	kubeconfig, err := os.ReadFile(settings.Env.Abs(memory.KubeconfigPath))
	check(t, err)
	if text := memory.JSON() + plan(t, start(t, settings, memory)) + string(kubeconfig); strings.Contains(text, goodToken) {
		t.Errorf("the token is in %s", text)
	}

	other := c.settings(t)
	fails(t, planError(t, other.unknown(), memory), "this machine's store lacks it", "-target")
	// Any plan with known settings leaves the newest secret there, and a new secret alone is no change.
	rotated := start(t, other.with("token", goodToken+"-2"), memory)
	plan(t, rotated)
	if rotated.Outdates(t.Context(), memory) {
		t.Error("a new token plans a change")
	}
	check(t, planError(t, other.unknown(), memory))

	settings.RememberSecrets = true
	whole := save(t, settings, memory)
	check(t, planError(t, c.settings(t).unknown(), whole))
	if whole.ID != memory.ID || whole.KubeconfigPath != memory.KubeconfigPath {
		t.Errorf("an update changed %+v to %+v", memory, whole)
	}
}

func TestAPlanForOtherSettingsLeavesTheStoredSecrets(t *testing.T) {
	settings := newCluster(t, "one").settings(t)
	memory := save(t, settings, nil)
	plan(t, start(t, settings.with("host", newCluster(t, "two").URL).with("token", goodToken+"-of-two"), memory))
	secrets, err := start(t, settings, memory).loadSecrets(t.Context(), memory)
	if err != nil || secrets["token"] != goodToken {
		t.Errorf("got %v, %v", secrets, err)
	}
}

func TestCloseNamesTheReleasesThatHelmMissed(t *testing.T) {
	settings := newCluster(t, "one").settings(t).unknown()
	planning := start(t, settings, nil)
	ref := plan(t, planning)
	for s, want := range map[*Session]string{planning: "the state is as it was", start(t, settings, nil): "may be orphaned"} {
		e := serve(t, s, ref)
		call(t, e.Helm, http.MethodGet, helmLookUp)
		fails(t, e.Close(), "default/web: 503", want)
	}
}

func TestTheApplyWritesTheKubeconfigAndDeleteRemovesIt(t *testing.T) {
	c := newCluster(t, "one")
	memory := save(t, c.settings(t), nil)
	ref := plan(t, start(t, c.settings(t), memory))
	wiped := c.settings(t)
	s := start(t, wiped, nil)
	check(t, serve(t, s, ref).Close())
	kubeconfig, err := os.ReadFile(wiped.Env.Abs(memory.KubeconfigPath))
	if err != nil || !strings.Contains(string(kubeconfig), "/provider") {
		t.Errorf("got %s, %v", kubeconfig, err)
	}
	s.Forget(memory)
	if _, err := os.Stat(wiped.Env.Abs(memory.KubeconfigPath)); err == nil {
		t.Error("the file is still there")
	}
}

// States hold this form, so every later version must read it.
func TestARecordOfFormat1Opens(t *testing.T) {
	c := newCluster(t, "one")
	settings := c.settings(t)
	memory := &Memory{}
	key := save(t, settings, nil).ClusterKey
	check(t, json.Unmarshal(fmt.Appendf(nil, `{"format": 1, "spec": {"host": %q, "cluster_ca_certificate": %q, "token": %q},
		"cluster_key": %q, "host": %[1]q}`, c.URL, settings.Spec["cluster_ca_certificate"], goodToken, key), memory))
	check(t, planError(t, settings.unknown(), memory))
	memory.Format++
	fails(t, planError(t, settings.unknown(), memory), "a newer provider")
}
