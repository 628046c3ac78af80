//go:build unix

package e2e

import (
	"crypto/tls"
	"encoding/json"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kubemint/kubemint/e2e/lab"
)

// A cloud stands in for services on the internet, under their real names. Its
// machine has an empty PATH, and reaches every https address through a proxy
// that leads here and nowhere else.
type cloud struct {
	cluster
	*http.ServeMux
	m machine
	// plain serves the same handlers over http on loopback, as a metadata service does.
	plain string

	mu    sync.Mutex
	calls []string
}

func newCloud(c cluster) *cloud {
	t, s := c.t, &cloud{cluster: c, ServeMux: http.NewServeMux()}
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		s.calls = append(s.calls, r.Host+r.URL.Path)
		s.mu.Unlock()
		s.ServeHTTP(w, r)
	})
	secure := httptest.NewUnstartedServer(handler)
	secure.Config.ErrorLog = log.New(io.Discard, "", 0)
	secure.TLS = &tls.Config{GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		certificate, err := c.CA.Serve(hello.ServerName)
		return &certificate, err
	}}
	secure.StartTLS()
	plain := httptest.NewServer(handler)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodConnect {
			t.Errorf("%s was called without TLS", r.Host)
			return
		}
		client, _, _ := http.NewResponseController(w).Hijack()
		defer client.Close()
		if server, err := net.Dial("tcp", secure.Listener.Addr().String()); err == nil {
			_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
			go func() {
				_, _ = io.Copy(server, client)
				_ = server.Close()
			}()
			_, _ = io.Copy(client, server)
		}
	}))
	for _, server := range []*httptest.Server{secure, plain, proxy} {
		t.Cleanup(server.Close)
	}
	m := newMachine(t)
	s.plain, s.m = plain.URL, m.with("PATH=", "HTTPS_PROXY="+proxy.URL, "HTTP_PROXY="+proxy.URL, "SSL_CERT_DIR=/nowhere",
		"SSL_CERT_FILE="+m.write("roots.pem", c.CA.Certificate))
	return s
}

// count returns how many calls have had part in their host and path.
func (s *cloud) count(part string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(slices.DeleteFunc(slices.Clone(s.calls), func(call string) bool { return !strings.Contains(call, part) }))
}

// sign returns a token that the cluster takes for user.
func (s *cloud) sign(user string, life time.Duration) string {
	token, _ := lab.Sign(s.Secret, user, life)
	return token
}

// who returns the user that the real API server sees behind a query.
func (m machine) who(q query) string {
	m.t.Helper()
	return m.whoami(m.external(q).result()["kubeconfig_path"]).ok()
}

// mint runs the exec plugin on a spec.
func (m machine) mint(q query) outcome {
	m.t.Helper()
	return m.with("KUBEMINT_SPEC="+q.String()).run("kubemint", "credential")
}

func (o outcome) token() string {
	o.t.Helper()
	return o.credential().Status.Token
}

type object = map[string]any

func respond(w http.ResponseWriter, status int, body object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

// inGitHubJob adds a runner's ID token endpoint, and returns the job's variables.
func (s *cloud) inGitHubJob(idToken func(audience string) string) []string {
	s.HandleFunc("GET pipelines.actions.githubusercontent.com/idtoken", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer request-token" || r.FormValue("api-version") != "2.0" {
			respond(w, http.StatusForbidden, object{"message": "not this job"})
			return
		}
		respond(w, http.StatusOK, object{"value": idToken(r.FormValue("audience"))})
	})
	return []string{"ACTIONS_ID_TOKEN_REQUEST_URL=https://pipelines.actions.githubusercontent.com/idtoken?api-version=2.0",
		"ACTIONS_ID_TOKEN_REQUEST_TOKEN=request-token"}
}
