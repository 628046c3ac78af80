package signin

import (
	"context"
	"errors"
	"io"
	"os"
	"testing"
	"time"

	"golang.org/x/oauth2"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/store"
)

// echo gives a credential that names the refresh token it was asked with.
type echo struct{}

func (echo) Refresh(_ context.Context, token string, _ []string) (*oauth2.Token, error) {
	return &oauth2.Token{AccessToken: "for-" + token, RefreshToken: "rotated"}, nil
}

func (echo) Prompt(context.Context, io.Writer, []string) (*oauth2.Token, error) {
	return &oauth2.Token{AccessToken: "first", RefreshToken: "given"}, nil
}

func (echo) Credential(_ context.Context, answer *oauth2.Token) (credential.Credential, error) {
	return credential.Credential{Token: answer.AccessToken}, nil
}

// format1 returns an account whose store holds the sign-ins of the first format.
func format1(t *testing.T) Account {
	dir := t.TempDir()
	if err := os.CopyFS(dir+"/store", os.DirFS("testdata/format1")); err != nil {
		t.Fatal(err)
	}
	for _, private := range []string{"/store", "/store/sign-ins"} {
		_ = os.Chmod(dir+private, 0o700) // whatever the umask
	}
	s, err := store.Open(dir+"/store", store.File)
	if err != nil {
		t.Fatal(err)
	}
	return Account{
		Store: s, Issuer: "https://id.example.com", Client: "kubernetes", Audience: "prod", Scopes: []string{"email"},
		TokenType: "id_token", Connect: func(context.Context) (Flow, error) { return echo{}, nil },
	}
}

func gives(t *testing.T, a Account, want string) {
	t.Helper()
	c, err := a.Credential(t.Context())
	if err != nil || c.Token != want {
		t.Errorf("with %q: got %q, %v; want %q", a.Params, c.Token, err, want)
	}
}

func needsSignIn(t *testing.T, a Account) {
	t.Helper()
	c, err := a.Credential(t.Context())
	if !errors.Is(err, diagnose.ErrSignIn) || a.Session() != "" {
		t.Errorf("with %q: got %q in session %q, %v", a.Params, c.Token, a.Session(), err)
	}
}

func TestFormat1SignInsOpen(t *testing.T) {
	a := format1(t)
	for configured, want := range map[string]string{"": "first", "spent": "for-rotated"} {
		a.Configured = configured
		gives(t, a, want)
		if (a.Session() != "") != (configured == "") {
			t.Errorf("with %q the session is %q", configured, a.Session())
		}
	}
}

func TestAFormat1SignInBelongsToItsFirstUser(t *testing.T) {
	none := format1(t)
	ldap, github := none, none
	ldap.Params, github.Params = "ldap", "github"
	gives(t, ldap, "first")
	needsSignIn(t, github)
	needsSignIn(t, none)

	if err := github.Prompt(t.Context(), io.Discard, time.Now(), true); err != nil {
		t.Fatal(err)
	}
	gives(t, github, "first")
	gives(t, ldap, "for-given")
	if found, err := ldap.Forget(t.Context()); !found || err != nil {
		t.Errorf("Forget gave %t, %v", found, err)
	}
	needsSignIn(t, ldap)
	gives(t, github, "for-given")
}

func TestAConfiguredTokenIsSpentOnceWhateverTheParams(t *testing.T) {
	a := format1(t)
	a.Configured, a.Params = "new", "one"
	gives(t, a, "for-new")
	a.Params = "another"
	gives(t, a, "for-rotated")
}
