package oidc

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/golang-jwt/jwt/v5"

	"github.com/kubemint/kubemint/internal/auth/source"
	st "github.com/kubemint/kubemint/internal/auth/source/sourcetest"
	"github.com/kubemint/kubemint/internal/base/spec"
)

// A fakeIssuer rotates its refresh tokens, and notes the requests to its token endpoint.
type fakeIssuer struct {
	t       *testing.T
	address string
	key     *ecdsa.PrivateKey
	// intercept, if set, may answer in the token endpoint's place.
	intercept func(http.ResponseWriter, url.Values) bool

	mu       sync.Mutex
	page     url.Values // the query of the sign-in page
	requests []url.Values
}

func newIssuer(t *testing.T, intercept func(http.ResponseWriter, url.Values) bool) *fakeIssuer {
	f := &fakeIssuer{t: t, intercept: intercept}
	f.key, _ = ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	f.address = st.ServePlain(t, f.serve)
	return f
}

func (f *fakeIssuer) serve(w http.ResponseWriter, r *http.Request) {
	f.mu.Lock()
	defer f.mu.Unlock()
	_ = r.ParseForm()
	self := "http://" + r.Host
	switch r.URL.Path {
	case "/.well-known/openid-configuration":
		st.Respond(w, http.StatusOK, st.Object{
			"issuer": self, "authorization_endpoint": self + "/page", "token_endpoint": self + "/token", "jwks_uri": self + "/keys",
			"device_authorization_endpoint": self + "/device", "scopes_supported": []string{"email", "offline_access"},
			"id_token_signing_alg_values_supported": []string{"ES256"},
		})
	case "/keys":
		st.Respond(w, http.StatusOK, st.Object{"keys": []jose.JSONWebKey{{Key: f.key.Public()}}})
	case "/page":
		f.page = r.Form
		http.Redirect(w, r, r.Form.Get("redirect_uri")+"?code=the-code&state="+r.Form.Get("state"), http.StatusFound)
	case "/device":
		st.Respond(w, http.StatusOK, st.Object{"device_code": "device", "user_code": "ABC", "verification_uri": "nowhere", "interval": 1})
	case "/token":
		f.requests = append(f.requests, r.Form)
		if f.intercept != nil && f.intercept(w, r.Form) {
			return
		}
		claims := jwt.MapClaims{"iss": self, "aud": "kube", "exp": time.Now().Add(time.Hour).Unix(), "nonce": f.page.Get("nonce")}
		id, _ := jwt.NewWithClaims(jwt.SigningMethodES256, claims).SignedString(f.key)
		st.Respond(w, http.StatusOK, st.Object{
			"access_token": "by-" + r.Form.Get("grant_type"), "id_token": id, "expires_in": 3600, "refresh_token": r.Form.Get("refresh_token") + "+",
		})
	}
}

func (f *fakeIssuer) last() url.Values {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.requests[len(f.requests)-1]
}

func (f *fakeIssuer) input(s spec.Spec) source.Input {
	return st.Input(f.t, spec.Spec{"issuer": f.address, "client_id": "kube", "token_type": accessToken}.With(s))
}

func (f *fakeIssuer) browsing(s spec.Spec) source.Input {
	return f.input(s.With(spec.Spec{"grant": browser, "redirect_url": "http://127.0.0.1:0"}))
}

// Write is a person who opens the page that they are shown.
func (f *fakeIssuer) Write(line []byte) (int, error) {
	if page, ok := strings.CutPrefix(strings.TrimSpace(string(line)), "To sign in, open http"); ok {
		resp, err := http.Get("http" + page)
		if err != nil {
			f.t.Fatal(err)
		}
		_ = resp.Body.Close()
	}
	return len(line), nil
}

func signIn(t *testing.T, in source.Input, person io.Writer) {
	t.Helper()
	if err := st.Open(t, Kind, in).SignIn.Prompt(t.Context(), person, time.Now(), true); err != nil {
		t.Fatal(err)
	}
}

func has(t *testing.T, form url.Values, name, want string) {
	t.Helper()
	if form.Get(name) != want {
		t.Errorf("%s is %q, not %q", name, form.Get(name), want)
	}
}

func TestABrowserSignIn(t *testing.T) {
	f := newIssuer(t, nil)
	in := f.browsing(spec.Spec{"grant_params": `{"connector_id":"ldap","resource":"prod"}`})
	st.Fails(t, Kind, in, 3, "nobody has signed in")
	signIn(t, in, f)
	has(t, f.page, "prompt", "consent")
	has(t, f.last(), "resource", "prod")
	st.Mints(t, Kind, in, "by-authorization_code")
	st.Mints(t, Kind, in, "by-refresh_token")
	has(t, f.last(), "resource", "prod")
	has(t, f.last(), "scope", "email offline_access openid")

	in.Spec["grant_params"] = `{"connector_id":"github","resource":"prod"}`
	st.Fails(t, Kind, in, 3, "with these grant_params")
}

func TestConsentIsAskedOnlyWhereNeeded(t *testing.T) {
	f := newIssuer(t, nil)
	signIn(t, f.browsing(spec.Spec{"scopes": "email"}), f)
	has(t, f.page, "prompt", "")
	signIn(t, f.browsing(spec.Spec{"grant_params": `{"prompt":"login"}`}), f)
	has(t, f.page, "prompt", "login")
}

func TestADeviceCodeCarriesTheResource(t *testing.T) {
	t.Parallel()
	f := newIssuer(t, nil)
	signIn(t, f.input(spec.Spec{"grant": deviceCode, "grant_params": `{"resource":"prod"}`}), io.Discard)
	has(t, f.last(), "resource", "prod")
}

func TestARefreshDropsScopesThatWereNotGranted(t *testing.T) {
	f := newIssuer(t, func(w http.ResponseWriter, form url.Values) bool {
		if form.Has("scope") {
			st.Respond(w, http.StatusBadRequest, st.Object{"error": "invalid_scope"})
		}
		return form.Has("scope")
	})
	in := f.browsing(nil)
	signIn(t, in, f)
	st.Mints(t, Kind, in, "by-authorization_code")
	st.Mints(t, Kind, in, "by-refresh_token")
}

func TestOnlyARefusalEndsASignIn(t *testing.T) {
	for status, exitCode := range map[int]int{http.StatusBadRequest: 3, http.StatusInternalServerError: 1} {
		f := newIssuer(t, func(w http.ResponseWriter, form url.Values) bool {
			if form.Has("refresh_token") {
				w.Header().Set("Retry-After", "3600") // spares the test the retries
				st.Respond(w, status, st.Object{"error": "invalid_request"})
			}
			return form.Has("refresh_token")
		})
		in := f.browsing(nil)
		signIn(t, in, f)
		st.Mints(t, Kind, in, "by-authorization_code")
		st.Fails(t, Kind, in, exitCode, "invalid_request")
	}
}

// expiring is a context whose deadline passes when the test says so.
type expiring struct {
	context.Context
	done chan struct{}
}

func (e expiring) Done() <-chan struct{} { return e.done }

func (e expiring) Err() error {
	select {
	case <-e.done:
		return context.DeadlineExceeded
	default:
		return nil
	}
}

func TestARefreshThatOutlastsItsCallerIsSavedAndUsed(t *testing.T) {
	ctx := expiring{context.Background(), make(chan struct{})}
	f := newIssuer(t, func(_ http.ResponseWriter, form url.Values) bool {
		if form.Get("refresh_token") == "configured" {
			close(ctx.done)
			time.Sleep(100 * time.Millisecond)
		}
		return false
	})
	in := f.input(spec.Spec{"refresh_token": "configured", "token_type": idToken})
	for _, ctx := range []context.Context{ctx, t.Context()} {
		if _, err := st.Open(t, Kind, in).Source.Credential(ctx); err != nil {
			t.Fatal(err)
		}
	}
	has(t, f.last(), "refresh_token", "configured+")
}

func TestGrantsWithoutAPerson(t *testing.T) {
	f := newIssuer(t, nil)
	st.Mints(t, Kind, f.input(spec.Spec{"client_secret": "secret"}), "by-client_credentials")
	exchange := spec.Spec{"subject_token": "subject", "token_type": idToken, "audience": "cluster"}
	st.Fails(t, Kind, f.input(exchange), 1, "expected audience", "audience:server:client_id:cluster")
	for _, key := range []string{"client_secret_file", "refresh_token_file", "subject_token_file"} {
		st.Rereads(t, Kind, f.input(spec.Spec{key: "proof"}), "proof")
	}
}
