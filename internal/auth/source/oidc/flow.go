package oidc

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/auth/issuer"
	"github.com/kubemint/kubemint/internal/auth/signin"
	"github.com/kubemint/kubemint/internal/auth/source"
	"github.com/kubemint/kubemint/internal/base/diagnose"
)

const tokenTypeURN = "urn:ietf:params:oauth:token-type:"

// A flow is a client that has read its issuer's discovery document.
type flow struct {
	*client
	signin.OAuth
	provider *oidc.Provider
	offered  offer
	nonce    string // set once a browser was sent off with it
}

type offer struct {
	Scopes      []string `json:"scopes_supported"`
	AuthMethods []string `json:"token_endpoint_auth_methods_supported"`
}

func (c *client) connect(ctx context.Context) (*flow, error) {
	s := c.spec
	calls := issuer.New("OIDC issuer", s.Get(source.IssuerCAKey))
	provider, err := oidc.NewProvider(calls.Context(ctx), s.Get(IssuerKey))
	if err != nil {
		return nil, calls.Explain(err, "Set issuer to exactly what its tokens have as `iss`, a final slash included.")
	}
	var offered offer
	_ = provider.Claims(&offered)
	endpoint := provider.Endpoint()
	// Left to itself, the library answers a refusal by trying the other style.
	endpoint.AuthStyle = oauth2.AuthStyleInParams
	basic := len(offered.AuthMethods) == 0 || slices.Contains(offered.AuthMethods, "client_secret_basic")
	if c.secret != "" && (s.Get(authKey) == "basic" || !s.Has(authKey) && basic) {
		endpoint.AuthStyle = oauth2.AuthStyleInHeader
	}
	params := map[string]string{}
	if s.Has(audienceKey) {
		params["audience"] = s.Get(audienceKey)
	}
	maps.Copy(params, s.Object(paramsKey))
	return &flow{client: c, provider: provider, offered: offered, OAuth: signin.OAuth{
		Client: calls, Params: params, PostDevice: !s.Has(authKey) && slices.Contains(offered.AuthMethods, "client_secret_post"),
		Remedy: "Check client_id, client_secret and client_auth, and that the client may use this grant and these scopes.",
		Config: oauth2.Config{
			ClientID: s.Get(source.ClientIDKey), ClientSecret: c.secret, Endpoint: endpoint,
			RedirectURL: s.Get(redirectKey),
		},
	}}, nil
}

// params returns what the spec adds to a request, with or without scopes.
func (f *flow) params(scope bool) url.Values {
	params := url.Values{}
	for name, value := range f.Params {
		params.Set(name, value)
	}
	scopes := strings.Fields(f.spec.Get(source.ScopesKey))
	if scope && (len(scopes) > 0 || f.tokenType == idToken) {
		if f.tokenType == idToken {
			scopes = withOpenID(scopes)
		}
		params.Set("scope", strings.Join(scopes, " "))
	}
	return params
}

func withOpenID(scopes []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(append([]string{oidc.ScopeOpenID}, scopes...))))
}

// direct makes the grants that need neither a person nor a refresh token.
func (f *flow) direct(ctx context.Context) (*oauth2.Token, error) {
	params := f.params(true)
	if f.grant == clientCredentials {
		return f.Grant(ctx, clientCredentials, params)
	}
	params.Set("subject_token", f.subject)
	params.Set("subject_token_type", tokenTypeURN+f.spec.Get(subjectTypeKey))
	params.Set("requested_token_type", tokenTypeURN+f.tokenType)
	return f.Grant(ctx, "urn:ietf:params:oauth:grant-type:token-exchange", params)
}

func (f *flow) Refresh(ctx context.Context, token string, scopes []string) (*oauth2.Token, error) {
	if f.grant == refreshToken {
		return f.Renew(ctx, token, f.params(f.spec.Has(source.ScopesKey)))
	}
	// Some issuers drop claims, such as groups, unless the scopes are repeated.
	asked := cmp.Or(f.Params["scope"], strings.Join(f.signInScopes(scopes), " "))
	answer, err := f.Renew(ctx, token, url.Values{"scope": {asked}})
	if f.Client.LastStatus().Code == "invalid_scope" {
		// The issuer granted fewer than were asked for. No scope means those that it granted.
		return f.Renew(ctx, token, url.Values{})
	}
	return answer, err
}

// signInScopes adds openid, and replaces usualScopes with those of them that the issuer offers.
func (f *flow) signInScopes(scopes []string) []string {
	i := slices.Index(scopes, usualScopes)
	if i < 0 {
		return withOpenID(scopes)
	}
	usual := []string{"email", "profile", oidc.ScopeOfflineAccess}
	usual = slices.DeleteFunc(usual, func(scope string) bool { return !slices.Contains(f.offered.Scopes, scope) })
	return withOpenID(slices.Concat(scopes[:i], scopes[i+1:], usual))
}

func (f *flow) Prompt(ctx context.Context, out io.Writer, scopes []string) (*oauth2.Token, error) {
	f.Config.Scopes = f.signInScopes(scopes)
	if f.grant == deviceCode {
		return f.Device(ctx, out)
	}
	f.nonce = rand.Text()
	return f.Browser(ctx, out, f.env, f.nonce)
}

func (f *flow) Credential(ctx context.Context, answer *oauth2.Token) (c credential.Credential, err error) {
	raw, _ := answer.Extra(idToken).(string)
	audience := f.Config.ClientID
	if f.grant == tokenExchange && f.tokenType == idToken {
		// An exchange returns every kind of token in this one field.
		raw, audience = cmp.Or(raw, answer.AccessToken), f.audience()
	}
	switch {
	case raw == "" && f.tokenType == idToken:
		missing := diagnose.Issuer
		if f.grant == browser || f.grant == deviceCode {
			missing = diagnose.SignIn // some issuers give one only then
		}
		return c, missing("the issuer's answer holds no ID token").
			Fix(`If the cluster takes access tokens, set token_type = "access_token".`)
	case f.tokenType == idToken || raw != "" && f.nonce != "":
		c, err = f.verified(ctx, raw, audience)
	}
	if f.tokenType == accessToken {
		c = credential.Credential{Token: answer.AccessToken, Expiry: answer.Expiry}
	}
	return c, err
}

// verified checks an ID token's signature, issuer, audience, expiry and nonce.
func (f *flow) verified(ctx context.Context, raw, audience string) (credential.Credential, error) {
	ctx = f.Client.Context(ctx)
	token, err := f.provider.VerifierContext(ctx, &oidc.Config{ClientID: audience, SkipClientIDCheck: audience == ""}).Verify(ctx, raw)
	if err == nil && f.nonce != "" && token.Nonce != f.nonce {
		err = errors.New("its nonce is not that of this sign-in")
	}
	if err != nil {
		remedy := "Check issuer, client_id and this machine's clock."
		if f.grant == tokenExchange && strings.Contains(err.Error(), "expected audience") {
			remedy = fmt.Sprintf(`Dex ignores audience in an exchange. There, add "audience:server:client_id:%s" to scopes.`, audience)
		}
		return credential.Credential{}, f.Client.Explain(errors.New("the ID token is not valid: "+err.Error()), remedy)
	}
	return credential.Credential{Token: raw, Expiry: token.Expiry}, nil
}
