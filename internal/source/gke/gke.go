// Package gke is the source for Google's access tokens.
package gke

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"net/http"
	"path/filepath"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/cachekey"
	"github.com/kubemint/kubemint/internal/deadline"
	"github.com/kubemint/kubemint/internal/diagnose"
	"github.com/kubemint/kubemint/internal/environ"
	"github.com/kubemint/kubemint/internal/fsutil"
	"github.com/kubemint/kubemint/internal/issuer"
	"github.com/kubemint/kubemint/internal/source"
	"github.com/kubemint/kubemint/internal/spec"
)

var (
	credentialsKey = spec.Key{Name: "credentials", Type: spec.Document, Secret: true,
		Help: "JSON of a service account key or a workload identity configuration (default: application default credentials)"}
	impersonateKey = spec.Key{Name: "impersonate", Type: spec.Text, Check: spec.Matches(`[-.\w]+@[-.\w]+|\d+`, "a service account's email address"),
		Help: "Google service account to act as"}
)

// Without the second, the cluster knows a service account by its number only.
var scopes = []string{"https://www.googleapis.com/auth/cloud-platform", "https://www.googleapis.com/auth/userinfo.email"}

// Kind registers the source.
var Kind = source.Kind{Name: "gke", Keys: []spec.Key{credentialsKey, impersonateKey, source.IssuerCAKey}, Open: open}

type account struct {
	env                          environ.Environment
	credentials, impersonate, ca string
}

// description is what a credentials file says of itself.
type description struct {
	Type   google.CredentialsType
	Source struct{ File string } `json:"credential_source"`
}

func describe(text string) (d description) {
	_ = json.Unmarshal([]byte(text), &d)
	return d
}

func open(in source.Input) (source.Identity, error) {
	text, err := in.Env.Read(in.Spec, credentialsKey)
	if err = cmp.Or(err, source.InProcess(cachekey.Google, in.Env)); err != nil {
		return source.Identity{}, err
	}
	if text != "" && describe(text).Type == "" {
		return source.Identity{}, diagnose.Usage("credentials is not the JSON of Google credentials").Fix("It takes the file's text, and credentials_file its path.")
	}
	a := account{env: in.Env, credentials: text, impersonate: in.Spec.Get(impersonateKey), ca: in.Spec.Get(source.IssuerCAKey)}
	return source.Identity{
		Source: a, Minted: true, Label: "Google account " + cmp.Or(a.impersonate, "of the credentials"),
		ID: source.ID{Source: "gke", Account: a.impersonate},
		Key: func() cachekey.Key {
			return cachekey.New("gke", a.credentials, a.impersonate, a.ca).With(a.inputs())
		},
	}, nil
}

// inputs returns what else decides the account. A key decides it alone. Under
// federation it is whoever the subject token speaks for.
func (a account) inputs() cachekey.Key {
	var key cachekey.Key
	texts := []string{a.credentials}
	switch describe(a.credentials).Type {
	case google.ServiceAccount, google.AuthorizedUser:
		return key
	case "":
		key, texts = cachekey.Google.Key(a.env), cachekey.Google.Texts(a.env)
	default:
		key = cachekey.Everything(a.env)
	}
	for _, text := range texts {
		if file := describe(text).Source.File; file != "" {
			subject, _ := cachekey.File(a.env.Abs(file))
			key = key.With(subject)
		}
	}
	return key
}

func (a account) Credential(ctx context.Context) (credential.Credential, error) {
	c := issuer.New("Google", a.ca)
	c.Metadata = true // federation from AWS or Azure starts at theirs
	token, kind, err := a.token(ctx, c)
	switch {
	case err != nil && kind == google.AuthorizedUser && c.Refused().Code == "invalid_grant":
		return credential.Credential{}, diagnose.SignIn("sign-in needed: %s", c.Explain(err, "").Error()).Fix("Run: gcloud auth application-default login")
	case err != nil:
		return credential.Credential{}, c.Explain(err, "Check credentials, or GOOGLE_APPLICATION_CREDENTIALS.")
	case a.impersonate == "":
		return credential.Credential{Token: token.AccessToken, Expiry: token.Expiry}, nil
	}
	reply, err := issuer.Call[struct {
		AccessToken string
		ExpireTime  time.Time
	}](ctx, c, issuer.Request{
		URL:    "https://iamcredentials.googleapis.com/v1/projects/-/serviceAccounts/" + a.impersonate + ":generateAccessToken",
		Header: http.Header{"Authorization": {"Bearer " + token.AccessToken}},
		Body:   []byte(`{"scope":` + spec.JSON(scopes) + `}`),
	})
	if err != nil {
		return credential.Credential{}, c.Explain(err, "Grant the caller roles/iam.serviceAccountTokenCreator on "+a.impersonate+".")
	}
	return credential.Credential{Token: reply.AccessToken, Expiry: reply.ExpireTime}, nil
}

// token adds the deadline that the library lacks: parts of it take no context.
func (a account) token(ctx context.Context, c *issuer.Client) (*oauth2.Token, google.CredentialsType, error) {
	ctx, cancel := context.WithTimeout(c.Context(ctx), issuer.Deadline)
	defer cancel()
	defer source.Enter(a.env)()
	found, err := deadline.Call(ctx, func() (*google.Credentials, error) { return a.find(ctx) })
	if err != nil {
		return nil, "", err
	}
	kind := describe(string(found.JSON)).Type
	if len(found.JSON) > 0 && kind == "" {
		return nil, "", errors.New("the credentials are an OAuth client's, which names no account")
	}
	token, err := deadline.Call(ctx, found.TokenSource.Token)
	return token, kind, err
}

func (a account) find(ctx context.Context) (*google.Credentials, error) {
	text, vars := a.credentials, a.env.Vars
	// gcloud writes to this folder. The library would go by the home folder's account instead.
	if dir := vars.Get("CLOUDSDK_CONFIG"); text == "" && dir != "" && vars.Get("GOOGLE_APPLICATION_CREDENTIALS") == "" {
		var err error
		if text, err = fsutil.ReadText(a.env.Abs(filepath.Join(dir, "application_default_credentials.json"))); errors.Is(err, fs.ErrNotExist) {
			return &google.Credentials{TokenSource: google.ComputeTokenSource("", scopes...)}, nil
		} else if err != nil || text == "" {
			return nil, cmp.Or(err, errors.New("the credentials in CLOUDSDK_CONFIG are empty"))
		}
	}
	if text == "" {
		return google.FindDefaultCredentials(ctx, scopes...)
	}
	return google.CredentialsFromJSONWithType(ctx, []byte(text), describe(text).Type, scopes...)
}
