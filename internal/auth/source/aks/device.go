package aks

import (
	"context"
	"io"
	"net/url"
	"strings"

	"golang.org/x/oauth2"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/auth/cachekey"
	"github.com/kubemint/kubemint/internal/auth/issuer"
	"github.com/kubemint/kubemint/internal/auth/signin"
	"github.com/kubemint/kubemint/internal/auth/source"
	"github.com/kubemint/kubemint/internal/base/spec"
)

// deviceCode speaks OAuth itself, since the SDK keeps its refresh token to itself.
func (s settings) deviceCode(in source.Input) method {
	tenant := s.authority + "/" + s.tenant
	// Spelt out, so that signing in needs no kubeconfig.
	login := spec.Spec{loginKey.Name: deviceCode, tenantKey.Name: s.tenant, source.IssuerCAKey.Name: s.ca}
	if s.client != publicClient {
		login[source.ClientIDKey.Name] = s.client
	}
	if s.server != serverApp {
		login[serverKey.Name] = s.server
	}
	if in.Spec.Has(environmentKey) || in.Env.Vars.Get(authorityVar) == "" {
		login[environmentKey.Name] = s.environment
	}
	config := oauth2.Config{ClientID: s.client, Scopes: []string{s.scope(), "offline_access"}, Endpoint: oauth2.Endpoint{
		TokenURL: tenant + "/oauth2/v2.0/token", DeviceAuthURL: tenant + "/oauth2/v2.0/devicecode", AuthStyle: oauth2.AuthStyleInParams,
	}}
	account := &signin.Account{Store: in.Store, Issuer: tenant, Client: s.client, TokenType: s.server, Login: login,
		Connect: func(context.Context) (signin.Flow, error) {
			return deviceFlow{signin.OAuth{Client: issuer.New("Entra", s.ca), Config: config, Remedy: "Check tenant_id and client_id."}}, nil
		}}
	return method{source: account, signIn: account, key: func() cachekey.Key { return cachekey.Contents(account.Session()) }}
}

type deviceFlow struct{ signin.OAuth }

// Refresh names the scope: one Entra sign-in serves every application.
func (f deviceFlow) Refresh(ctx context.Context, token string, _ []string) (*oauth2.Token, error) {
	return f.Renew(ctx, token, url.Values{"scope": {strings.Join(f.Config.Scopes, " ")}})
}

func (f deviceFlow) Prompt(ctx context.Context, out io.Writer, _ []string) (*oauth2.Token, error) {
	return f.Device(ctx, out)
}

func (deviceFlow) Credential(_ context.Context, answer *oauth2.Token) (credential.Credential, error) {
	return credential.Credential{Token: answer.AccessToken, Expiry: answer.Expiry}, nil
}
