// Package gke is the source for Google's access tokens.
package gke

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/auth/cachekey"
	"github.com/kubemint/kubemint/internal/auth/issuer"
	"github.com/kubemint/kubemint/internal/auth/source"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/fsutil"
	"github.com/kubemint/kubemint/internal/base/retry"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/base/text"
)

var (
	credentialsKey = spec.Key{Name: "credentials", Type: spec.JSONOrPath, Secret: true,
		Help: "A service account key or a workload identity configuration, as JSON or as a path " +
			"(default: the google provider's variables, then application default credentials)"}
	impersonateKey = spec.Key{Name: "impersonate", Type: spec.Text,
		Check: spec.Matches(`[-.\w]+@[-.\w]+|\d+`, "a service account's email address"),
		Help:  "Google service account to act as (default: GOOGLE_IMPERSONATE_SERVICE_ACCOUNT)"}
	delegatesKey = spec.Key{Name: "impersonate_delegates", Type: spec.Words,
		Help: "Service accounts that lead to `impersonate`, each of which may act as the next, between spaces or commas"}
)

// Without the second, the cluster knows a service account by its number only.
const usualScopes = "cloud-platform userinfo.email"

const accountsPath = "projects/-/serviceAccounts/"

// Kind registers the source.
var Kind = source.Kind{Name: "gke", Open: open, Account: accountOf,
	Keys: []spec.Key{credentialsKey, impersonateKey, delegatesKey, source.ScopesKey, source.IssuerCAKey}}

// An account has an access token, or its credentials as text or in a file, or else those of the metadata server.
type account struct {
	env                     environ.Environment
	accessToken, text, file string
	impersonate, ca         string
	delegates, scopes       []string
	iam                     string // the address of the service that impersonates
	declared                cachekey.Declared
}

func open(in source.Input) (source.Identity, error) {
	s := in.Spec
	a := &account{
		env: in.Env, ca: s.Get(source.IssuerCAKey), scopes: fullScopes(cmp.Or(s.Get(source.ScopesKey), usualScopes)),
		iam: "https://iamcredentials.googleapis.com", declared: cachekey.DeclaredIn(s),
	}
	for name := range strings.FieldsSeq(s.Get(delegatesKey)) {
		a.delegates = append(a.delegates, accountsPath+path.Base(name))
	}
	var err error
	a.impersonate, err = impersonateKey.Parse(cmp.Or(s.Get(impersonateKey), in.Env.Vars.Get(impersonateVar)))
	if err != nil {
		return source.Identity{}, diagnose.Usage("%s %w", impersonateVar, err)
	}
	err = a.findCredentials(in)
	if err != nil {
		return source.Identity{}, err
	}
	_, current := a.current()
	if err := source.InProcess(in.Env.Vars, a.processVariables(describe(current))); err != nil {
		return source.Identity{}, err
	}
	return source.Identity{
		Source: a, Minted: a.accessToken == "" || a.impersonate != "", Label: "Google account " + cmp.Or(a.impersonate, "of the credentials"),
		Key: func() cachekey.Key { return in.SecretKey(credentialsKey, a.text).With(a.key()) },
	}, nil
}

// fullScopes also takes the short names that the google provider does.
func fullScopes(words string) (scopes []string) {
	for scope := range strings.FieldsSeq(words) {
		if !strings.Contains(scope, "/") && !slices.Contains([]string{"openid", "email", "profile"}, scope) {
			scope = "https://www.googleapis.com/auth/" + strings.Replace(scope, "userinfo-", "userinfo.", 1)
		}
		scopes = append(scopes, scope)
	}
	return scopes
}

// current returns the file's key, and the credentials as far as they can be seen without using up a pipe.
func (a *account) current() (cachekey.Key, string) {
	if a.file == "" {
		return cachekey.Key{}, a.text
	}
	key, content := cachekey.File(a.file)
	return key, text.Decode([]byte(content))
}

// processVariables names the variables that Google's library takes from the process.
func (a *account) processVariables(d description) []string {
	from := d.subject()
	switch {
	case a.accessToken+a.text+a.file == "":
		return []string{"GCE_*"}
	case from.EnvironmentID != "":
		return []string{"AWS_*"}
	case from.Executable.Command != "":
		return []string{"GOOGLE_*", "CLOUDSDK_*", "GCLOUD_*", "GCE_*"}
	}
	return nil
}

// key covers what decides the account besides a.text. Under federation that is whoever the subject token speaks for.
func (a *account) key() cachekey.Key {
	file, current := a.current()
	key := cachekey.New("gke", a.accessToken, a.file, a.impersonate, spec.JSON(a.delegates), spec.JSON(a.scopes), a.ca).With(file)
	d := describe(current)
	from := d.subject()
	switch {
	case a.text == "" && a.file == "":
		return key.With(cachekey.Machine(), cachekey.New(a.env.Vars.Get("GCE_METADATA_HOST")))
	case d.Type == google.ServiceAccount, d.Type == google.AuthorizedUser:
		return key
	case from.File != "":
		subject, _ := cachekey.File(a.env.Abs(from.File))
		return key.With(cachekey.New(a.env.Abs(from.File)), subject)
	case from.Executable.Command != "":
		dir, _ := os.Getwd() // the library runs the program there
		key = key.With(cachekey.New(dir))
	}
	return key.With(cachekey.Machine(), a.declared.Unknown(a.env, "the Google credentials leave the account to a program or a URL"))
}

func (a *account) Credential(ctx context.Context) (credential.Credential, error) {
	c := issuer.New("Google", a.ca)
	c.Metadata = true // federation from AWS or Azure starts at theirs
	token, kind, err := a.token(ctx, c)
	switch {
	case err != nil && kind == google.AuthorizedUser && c.LastStatus().Code == "invalid_grant":
		return credential.Credential{}, diagnose.SignIn("sign-in needed: %s", c.Explain(err, "").Error()).
			Fix("Run: gcloud auth application-default login")
	case err != nil:
		return credential.Credential{}, c.Explain(err, "Check credentials, or GOOGLE_APPLICATION_CREDENTIALS.")
	case a.impersonate == "":
		return credential.Credential{Token: token.AccessToken, Expiry: token.Expiry}, nil
	}
	reply, err := issuer.Call[struct {
		AccessToken string
		ExpireTime  time.Time
	}](ctx, c, issuer.JSONCall{
		URL:    a.iam + "/v1/" + accountsPath + a.impersonate + ":generateAccessToken",
		Header: http.Header{"Authorization": {"Bearer " + token.AccessToken}},
		Body:   []byte(`{"scope":` + spec.JSON(a.scopes) + `,"delegates":` + spec.JSON(a.delegates) + `}`),
	})
	if err != nil {
		return credential.Credential{}, c.Explain(err, "Grant the caller roles/iam.serviceAccountTokenCreator on "+a.impersonate+".")
	}
	return credential.Credential{Token: reply.AccessToken, Expiry: reply.ExpireTime}, nil
}

// token adds the deadline that the library lacks: parts of it take no context.
func (a *account) token(ctx context.Context, c *issuer.Client) (*oauth2.Token, google.CredentialsType, error) {
	ctx, cancel := context.WithTimeout(c.Context(ctx), issuer.Deadline)
	defer cancel()
	if a.accessToken != "" {
		return &oauth2.Token{AccessToken: a.accessToken}, "", nil
	}
	scopes := a.scopes
	if a.impersonate != "" {
		scopes = fullScopes(usualScopes) // the caller needs these to impersonate, whatever the other account gets
	}
	if a.text == "" && a.file == "" {
		token, err := retry.Within(ctx, google.ComputeTokenSource("", scopes...).Token)
		if err != nil {
			err = fmt.Errorf("there are no application default credentials, and the metadata server gave no token: %w", err)
		}
		return token, "", err
	}
	content := a.text
	if a.file != "" {
		data, err := fsutil.ReadAny(ctx, a.file)
		if diagnose.Has[*fs.PathError](err) {
			// The variable may hold the credentials themselves, by mistake.
			err = environ.FileError(credentialsKey.Name+spec.FileSuffix, err)
		}
		if err != nil {
			return nil, "", err
		}
		content = text.Decode(data)
	}
	kind := describe(content).Type
	if kind == "" {
		return nil, "", errors.New("the credentials name no account: they are empty, an OAuth client's, or not JSON")
	}
	found, err := google.CredentialsFromJSONWithType(ctx, withAbsolutePaths(a.env, []byte(content)), kind, scopes...)
	if err != nil {
		return nil, "", err
	}
	token, err := retry.Within(ctx, found.TokenSource.Token)
	return token, kind, err
}
