package oidc

import (
	"cmp"
	"context"
	"strings"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/auth/cachekey"
	"github.com/kubemint/kubemint/internal/auth/issuer"
	"github.com/kubemint/kubemint/internal/auth/signin"
	"github.com/kubemint/kubemint/internal/auth/source"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/spec"
)

// A client is a spec with its defaults filled in and its secrets read.
type client struct {
	spec                     spec.Spec
	grant, tokenType         string
	secret, refresh, subject string
	env                      environ.Environment
	github                   issuer.GitHub
}

func open(in source.Input) (source.Identity, error) {
	c, err := newClient(in)
	if err != nil {
		return source.Identity{}, err
	}
	own := spec.Schema{{Keys: keys}}.Only(in.Spec)
	key := cachekey.New("oidc", own.Hash(), c.github.URL, c.github.Token).With(
		in.SecretKey(source.ClientSecretKey, c.secret), in.SecretKey(refreshKey, c.refresh), in.SecretKey(subjectKey, c.subject))
	id := source.Identity{
		Source: credential.SourceFunc(c.mint), Minted: true,
		Label: "OIDC client " + own.Get(source.ClientIDKey) + " of " + own.Get(IssuerKey),
	}
	switch c.grant {
	case githubActions:
		id.Source, id.Label = credential.SourceFunc(c.mintAtGitHub), "the GitHub Actions job"
	case refreshToken, deviceCode, browser:
		id.SignIn = &signin.Account{
			Store: in.Store, Issuer: own.Get(IssuerKey), Client: own.Get(source.ClientIDKey), Configured: c.refresh,
			Audience: own.Get(audienceKey), Params: own.Get(paramsKey), Scopes: strings.Fields(cmp.Or(own.Get(source.ScopesKey), usualScopes)),
			TokenType: c.tokenType, Login: own,
			Connect: func(ctx context.Context) (signin.Flow, error) { return c.connect(ctx) },
		}
		id.Source = id.SignIn
	}
	id.Key = func() cachekey.Key { return key.With(cachekey.Contents(id.SignIn.Session())) }
	return id, nil
}

func newClient(in source.Input) (*client, error) {
	s := in.Spec
	c := &client{spec: s, env: in.Env, grant: cmp.Or(s.Get(grantKey), impliedGrant(s))}
	if c.grant == "" {
		return nil, s.Need("source oidc", grantKey)
	}
	for _, only := range []struct {
		key   spec.Key
		grant string
	}{{refreshKey, refreshToken}, {subjectKey, tokenExchange}, {subjectTypeKey, tokenExchange}, {redirectKey, browser}} {
		if s.Has(only.key) && c.grant != only.grant {
			return nil, diagnose.Usage("{grant} %s does not take %s", c.grant, diagnose.Key(only.key.Name)).
				Fix("Remove it, or set {grant} to %s.", only.grant)
		}
	}
	needs := []spec.Key{IssuerKey, source.ClientIDKey}
	c.tokenType = idToken
	switch c.grant {
	case clientCredentials:
		needs, c.tokenType = append(needs, source.ClientSecretKey), accessToken
	case tokenExchange:
		needs, c.tokenType = append(needs, subjectKey), accessToken
	case refreshToken:
		needs = append(needs, refreshKey)
	case githubActions:
		var inJob bool
		c.github, inJob = issuer.GitHubJob(in.Env.Vars)
		if !inJob {
			return nil, diagnose.Usage("{grant} is github_actions, but ACTIONS_ID_TOKEN_REQUEST_URL or its token is not set").
				Fix(issuer.GitHubRemedy)
		}
		needs = nil
	}
	c.tokenType = cmp.Or(s.Get(typeKey), c.tokenType)
	if err := s.Need("grant "+c.grant, needs...); err != nil {
		return nil, err
	}
	var errs [3]error
	c.secret, errs[0] = in.Env.Read(s, source.ClientSecretKey)
	c.refresh, errs[1] = in.Env.Read(s, refreshKey)
	c.subject, errs[2] = in.Env.Read(s, subjectKey)
	return c, cmp.Or(errs[:]...)
}

func impliedGrant(s spec.Spec) string {
	switch {
	case s.Has(refreshKey):
		return refreshToken
	case s.Has(subjectKey):
		return tokenExchange
	case s.Has(source.ClientSecretKey):
		return clientCredentials
	}
	return ""
}

// audience is who a token that was not issued through a sign-in is meant for.
func (c *client) audience() string {
	return cmp.Or(c.spec.Get(audienceKey), c.spec.Get(source.ClientIDKey))
}

func (c *client) mint(ctx context.Context) (credential.Credential, error) {
	f, err := c.connect(ctx)
	if err != nil {
		return credential.Credential{}, err
	}
	answer, err := f.direct(ctx)
	if err != nil {
		return credential.Credential{}, err
	}
	return f.Credential(ctx, answer)
}

// mintAtGitHub verifies the token only if the spec names its issuer, which
// differs from one GitHub installation to the next.
func (c *client) mintAtGitHub(ctx context.Context) (credential.Credential, error) {
	token, err := c.github.IDToken(ctx, c.spec.Get(source.IssuerCAKey), c.audience())
	if err != nil || !c.spec.Has(IssuerKey) {
		return credential.Credential{Token: token}, err
	}
	f, err := c.connect(ctx)
	if err != nil {
		return credential.Credential{}, err
	}
	return f.verified(ctx, token, c.audience())
}
