package signin

import (
	"context"
	"io"
	"os"
	"testing"

	"golang.org/x/oauth2"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/store"
)

// echo gives a credential that names the refresh token it was asked with.
type echo struct{}

func (echo) Refresh(_ context.Context, token string) (*oauth2.Token, error) {
	return &oauth2.Token{AccessToken: "for-" + token, RefreshToken: "rotated"}, nil
}

func (echo) Prompt(context.Context, io.Writer, []string) (*oauth2.Token, error) {
	return &oauth2.Token{AccessToken: "first", RefreshToken: "given"}, nil
}

func (echo) Credential(_ context.Context, answer *oauth2.Token) (credential.Credential, error) {
	return credential.Credential{Token: answer.AccessToken}, nil
}

func TestFormat1SignInsOpen(t *testing.T) {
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
	for configured, want := range map[string]string{"": "first", "spent": "for-rotated"} {
		a := Account{Store: s, Issuer: "https://id.example.com", Client: "kubernetes", Configured: configured, Audience: "prod", Scopes: []string{"email"},
			Want: "id_token", Connect: func(context.Context) (Flow, error) { return echo{}, nil }}
		if c, err := a.Credential(t.Context()); err != nil || c.Token != want || (a.Session() != "") != (configured == "") {
			t.Errorf("got %q in session %q, %v; want %q", c.Token, a.Session(), err, want)
		}
	}
}
