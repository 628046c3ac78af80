//go:build unix

package e2e

import (
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

var infra = query{"infra_url": "infra.example.com", "access_key": "key-of-team", "destination": "prod"}

// withInfra adds an Infra server whose destination prod is the cluster. Before a
// token is given, fault may answer instead.
func (s *cloud) withInfra(life time.Duration, fault func(http.ResponseWriter) bool) *cloud {
	s.HandleFunc("infra.example.com/", func(w http.ResponseWriter, r *http.Request) {
		user, known := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer key-of-")
		switch call := r.Method + " " + r.URL.Path; {
		case r.Header.Get("Infra-Version") == "":
			respond(w, http.StatusBadRequest, object{"code": 400, "message": "Infra-Version header is required"})
		case !known:
			respond(w, http.StatusUnauthorized, object{"code": 401, "message": "unauthorized: access key expired: " + r.Header.Get("Authorization")})
		case call == "GET /api/destinations" && r.FormValue("name") == "prod":
			respond(w, http.StatusOK, object{"count": 1,
				"items": []object{{"name": "prod", "connection": object{"url": s.Address(), "ca": s.CA.Certificate}}}})
		case call == "GET /api/destinations":
			respond(w, http.StatusOK, object{"count": 0, "items": []object{}})
		case call == "POST /api/tokens" && (fault == nil || !fault(w)):
			respond(w, http.StatusCreated, object{"token": s.sign(user, life), "expires": time.Now().Add(life)})
		}
	})
	return s
}

func TestInfra(t *testing.T) {
	t.Parallel()
	s := newCloud(sharedCluster(t)).withInfra(5*time.Minute, nil)
	m := s.m
	equal(t, "users", []string{m.who(infra), m.who(infra.with("access_key", "key-of-other"))}, []string{"team", "other"})
	m.external(infra.with("destination", "pro d&")).fails(1, `no destination "pro d&"`)
	m.external(infra.with("destination", "")).fails(2, "names no cluster")
	m.external(infra.with("infra_url", "")).fails(2, "needs infra_url")
	m.external(infra.with("infra_url", "http://infra.example.com")).fails(2, "https")
	lacks(t, "the error", m.external(infra.with("access_key", "lapsed-key")).fails(1, "access key expired").stderr, "lapsed-key")

	untrusting := m.with("SSL_CERT_FILE=/dev/null")
	untrusting.external(infra).fails(1, "issuer_ca_certificate")
	equal(t, "with the issuer's CA", untrusting.who(infra.with("issuer_ca_certificate", s.CA.Certificate)), "team")
}

func TestABusyIssuerIsRetried(t *testing.T) {
	t.Parallel()
	var calls, notBefore atomic.Int64
	s := newCloud(sharedCluster(t)).withInfra(time.Hour, func(w http.ResponseWriter) bool {
		switch calls.Add(1) {
		case 1:
			w.WriteHeader(http.StatusBadGateway)
		case 2:
			notBefore.Store(time.Now().Add(2 * time.Second).UnixNano())
			w.Header().Set("Retry-After", "2")
			w.WriteHeader(http.StatusTooManyRequests)
		case 3:
			equal(t, "Retry-After was heeded", time.Now().UnixNano() >= notBefore.Load(), true)
			return false
		default:
			w.Header().Set("Retry-After", "3600")
			respond(w, http.StatusServiceUnavailable, object{"message": "maintenance"})
		}
		return true
	})
	s.m.mint(infra).token()
	s.m.mint(infra.with("access_key", "key-of-late")).fails(1, "503", "maintenance", "retry after 3600")
	equal(t, "calls", calls.Load(), 4)
}

func TestACrowdSharesOneOutage(t *testing.T) {
	t.Parallel()
	const crowd = 20
	log := filepath.Join(t.TempDir(), "log")
	var up atomic.Bool
	s := newCloud(sharedCluster(t)).withInfra(time.Hour, func(w http.ResponseWriter) bool {
		if up.Load() {
			return false
		}
		// The first call is answered once all have missed the cache.
		for deadline := time.Now().Add(8 * time.Second); strings.Count(contents(log), "cache miss") <= crowd && time.Now().Before(deadline); {
			time.Sleep(10 * time.Millisecond)
		}
		respond(w, http.StatusInternalServerError, object{"message": "database is down"})
		return true
	})
	m := s.m.with("KUBEMINT_LOG="+log, "KUBEMINT_SPEC="+infra.String())
	for _, j := range m.startMany(crowd, "kubemint", "credential") {
		j.wait().fails(1, "database is down", "Try again later")
	}
	equal(t, "calls, all by one process", s.count("/api/tokens"), 5)
	up.Store(true)
	m.mint(infra).token()
}

// The example's apply takes over 20 s, and the tokens last 6 s.
func TestATeamWithOnlyAnInfraKey(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		s := newCloud(sharedCluster(t)).withInfra(6*time.Second, nil)
		user := unique("admin-team")
		p := providerProject(t, engine, "infra")
		p = p.with(slices.DeleteFunc(s.m.env, func(v string) bool { return !strings.HasPrefix(v, "HTTP") && !strings.HasPrefix(v, "SSL_") })...).
			with("INFRA_ACCESS_KEY=key-of-"+user, "TF_VAR_infra_url=infra.example.com", "TF_VAR_destination=prod", "TF_VAR_namespace="+s.namespace)
		p.write("slow.tf", `resource "time_sleep" "slow" {
  create_duration = "20s"
  triggers        = { after = kubernetes_config_map_v1.app.id }
}
resource "kubernetes_config_map_v1" "last" {
  metadata {
    name      = "last"
    namespace = var.namespace
  }
  data = { greeting = time_sleep.slow.create_duration }
}`)
		p.init().apply().ok()
		equal(t, "greetings", s.greetings("app", "last"), []string{"hello", "20s"})
		equal(t, "writers", s.writers(), []string{user})
		if mints := s.count("/api/tokens"); mints < 2 {
			t.Errorf("%d tokens were minted", mints)
		}
		lacks(t, "the state", contents(p.path("terraform.tfstate")), "key-of-")
	})
}
