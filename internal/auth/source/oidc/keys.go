// Package oidc is the source for tokens from an OpenID Connect issuer.
package oidc

import (
	"errors"
	"maps"
	"net/url"

	"github.com/kubemint/kubemint/internal/auth/source"
	"github.com/kubemint/kubemint/internal/base/spec"
)

// The values of grant.
const (
	clientCredentials = "client_credentials"
	refreshToken      = "refresh_token"
	deviceCode        = "device_code"
	browser           = "browser"
	tokenExchange     = "token_exchange"
	githubActions     = "github_actions"
)

const idToken, accessToken = "id_token", "access_token"

// usualScopes stands for the default ones, which depend on what the issuer offers.
const usualScopes = `"usual"`

// IssuerKey also names the issuer that `inspect --verify` trusts.
var IssuerKey = spec.Key{Name: "issuer", Type: spec.URL, Help: "URL of the issuer, exactly as its tokens give it"}

var (
	grantKey = spec.Key{Name: "grant", Type: spec.Text,
		Check: spec.OneOf(clientCredentials, refreshToken, deviceCode, browser, tokenExchange, githubActions),
		Help: "`client_credentials`, `refresh_token`, `device_code`, `browser`, `token_exchange` or `github_actions` " +
			"(default: the one that the secret given fits)"}
	audienceKey = spec.Key{Name: "audience", Type: spec.Text, Help: "Audience to ask for"}
	typeKey     = spec.Key{Name: "token_type", Type: spec.Text, Check: spec.OneOf(idToken, accessToken),
		Help: "Token that the cluster gets: `id_token` or `access_token` (default: the latter for `client_credentials` and `token_exchange`)"}
	refreshKey     = spec.Key{Name: "refresh_token", Type: spec.Text, Secret: true, Help: "Refresh token to start from"}
	subjectKey     = spec.Key{Name: "subject_token", Type: spec.Text, Secret: true, Help: "Token to exchange"}
	subjectTypeKey = spec.Key{Name: "subject_token_type", Type: spec.Text, Check: spec.OneOf("jwt", idToken, accessToken),
		Default: "jwt", Help: "What that token is: `jwt`, `id_token` or `access_token`"}
	// Clients that were set up for kubelogin have the default address registered.
	redirectKey = spec.Key{Name: "redirect_url", Type: spec.Text, Check: checkRedirect,
		Default: "http://localhost:8000", Help: "Loopback address that the browser returns to; port 0 picks a free one"}
	paramsKey = spec.Key{Name: "grant_params", Type: spec.Object,
		Help: "Further parameters for the request that starts the grant, such as Dex's `connector_id`"}
	authKey = spec.Key{Name: "client_auth", Type: spec.Text, Check: spec.OneOf("basic", "post"),
		Help: "How `client_secret` is sent: `basic` or `post` (default: `basic`, where offered)"}
)

// Kind registers the source.
var Kind = source.Kind{Name: "oidc", Keys: keys, Open: open, SharedKeys: []spec.Key{IssuerKey, audienceKey, source.IssuerCAKey}}

var keys = []spec.Key{IssuerKey, source.ClientIDKey, source.ClientSecretKey, grantKey, source.ScopesKey, audienceKey, typeKey,
	refreshKey, subjectKey, subjectTypeKey, redirectKey, authKey, paramsKey, source.IssuerCAKey}

func checkRedirect(v string) error {
	u, err := url.Parse(v)
	if err != nil || u.Scheme != "http" || !spec.LoopbackURL(u) {
		return errors.New("must be an http URL on localhost or 127.0.0.1")
	}
	return nil
}

// WithoutLoneIssuer returns s without an issuer that it names only for verifying.
func WithoutLoneIssuer(s spec.Spec) spec.Spec {
	if s.Has(source.ClientIDKey, grantKey) {
		return s
	}
	s = maps.Clone(s)
	delete(s, IssuerKey.Name)
	delete(s, source.IssuerCAKey.Name)
	return s
}
