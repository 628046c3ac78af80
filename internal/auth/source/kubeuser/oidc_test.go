package kubeuser

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/auth/source"
	"github.com/kubemint/kubemint/internal/base/store"
	"github.com/kubemint/kubemint/internal/testutil"
	"github.com/kubemint/kubemint/kubeconfig"
)

func idToken(life time.Duration) string {
	claims := fmt.Appendf(nil, `{"exp": %d}`, time.Now().Add(life).Unix())
	return "eyJhbGciOiJub25lIn0." + base64.RawURLEncoding.EncodeToString(claims) + ".c2ln"
}

// A legacyUser is a kubeconfig with an issuer whose refresh token works once.
type legacyUser struct {
	path, next string
	store      store.Store
	refreshes  atomic.Int32
}

func newLegacyUser(t *testing.T, token string) *legacyUser {
	u := &legacyUser{next: idToken(time.Hour), store: testutil.Must(store.Open(t.TempDir(), store.File))(t)}
	issuer := testutil.APIServer(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch {
		case r.Method == http.MethodGet:
			fmt.Fprintf(w, `{"token_endpoint": "https://%s/token"}`, r.Host)
		case r.FormValue("refresh_token") == "first" && u.refreshes.Add(1) == 1:
			fmt.Fprintf(w, `{"access_token": "a", "id_token": %q, "refresh_token": "second"}`, u.next)
		default:
			w.WriteHeader(http.StatusBadRequest)
			fmt.Fprint(w, `{"error": "invalid_grant"}`)
		}
	})
	u.path = testutil.WriteFile(t, filepath.Join(t.TempDir(), "config"), fmt.Sprintf(`{current-context: c,
		contexts: [{name: c, context: {cluster: c, user: u}}], clusters: [{name: c, cluster: {server: a}}],
		users: [{name: other, user: {token: kept}}, {name: u, user: {auth-provider: {name: oidc, config: {client-id: kube,
		id-token: %q, refresh-token: first, idp-issuer-url: %q, idp-certificate-authority-data: %s}}}}]}`,
		token, issuer.Server, base64.StdEncoding.EncodeToString(issuer.CA)))
	return u
}

func (u *legacyUser) source(t *testing.T, inline bool) credential.Source {
	c := testutil.Must(kubeconfig.Load([]string{u.path}, ""))(t)
	if inline {
		c.User.LocationOfOrigin = ""
	}
	return testutil.Must(open(source.Input{User: &c.User, UserName: c.UserName, Store: u.store}))(t).Source
}

func TestACurrentIDTokenIsUsedAsItIs(t *testing.T) {
	token := idToken(time.Minute)
	u := newLegacyUser(t, token)
	if c, err := u.source(t, true).Credential(t.Context()); c.Token != token || u.refreshes.Load() != 0 {
		t.Errorf("got %v after %d refreshes", err, u.refreshes.Load())
	}
}

func TestManyCallersRefreshOnceAndLeaveTheTokensForKubectl(t *testing.T) {
	u := newLegacyUser(t, idToken(-time.Minute))
	var sources []credential.Source
	for range 8 {
		sources = append(sources, u.source(t, false))
	}
	var all sync.WaitGroup
	for _, s := range sources {
		all.Go(func() {
			if c, err := s.Credential(t.Context()); c.Token != u.next {
				t.Errorf("got another token, or %v", err)
			}
		})
	}
	all.Wait()
	text := string(testutil.Must(os.ReadFile(u.path))(t))
	for _, want := range []string{"refresh-token: second", "id-token: " + u.next, "token: kept"} {
		if !strings.Contains(text, want) {
			t.Errorf("%q is missing from:\n%s", want, text)
		}
	}
	if files, _ := os.ReadDir(filepath.Dir(u.path)); len(files) != 1 {
		t.Errorf("left %v", files)
	}
}

func TestARefreshTokenIsNotSpentWhereTheNextCannotBeKept(t *testing.T) {
	u := newLegacyUser(t, idToken(-time.Minute))
	_, err := u.source(t, true).Credential(t.Context())
	testutil.Fails(t, err, 3, "only in a file")
	testutil.Check(t, os.Chmod(u.path, 0o400))
	_, err = u.source(t, false).Credential(t.Context())
	testutil.Fails(t, err, 3, "read-only")
	if u.refreshes.Load() != 0 {
		t.Error("it was spent")
	}
}
