package kubeuser

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/auth/cachekey"
	"github.com/kubemint/kubemint/internal/auth/issuer"
	"github.com/kubemint/kubemint/internal/auth/source"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/fsutil"
	"github.com/kubemint/kubemint/internal/base/store"
	"github.com/kubemint/kubemint/internal/base/text"
)

const (
	idTokenField      = "id-token"
	refreshTokenField = "refresh-token"
	// refreshMargin is kubectl's.
	refreshMargin = 10 * time.Second
)

// An oidcUser has kubectl's built-in `auth-provider: oidc`. Its tokens live in the kubeconfig, where kubectl
// expects to find them. client-go's own provider has no deadline, and shares tokens between users of one client.
type oidcUser struct {
	name, file  string // the latter is empty for a kubeconfig given as text
	config      map[string]string
	certificate credential.Credential
	env         environ.Environment
	store       store.Store
}

func openOIDC(in source.Input, certificate credential.Credential) source.Identity {
	u := oidcUser{
		name: in.UserName, file: in.User.LocationOfOrigin, config: in.User.AuthProvider.Config,
		certificate: certificate, env: in.Env, store: in.Store,
	}
	return source.Identity{
		Source: u, Label: "the kubeconfig's user",
		Key: func() cachekey.Key {
			tokens := cachekey.Contents(u.config[idTokenField], u.config[refreshTokenField])
			return cachekey.New("auth-provider", u.file, u.name, u.config["idp-issuer-url"], certificate.Certificate).With(tokens)
		},
	}
}

func (u oidcUser) Credential(ctx context.Context) (credential.Credential, error) {
	c := u.certificate
	c.Token = u.config[idTokenField]
	if lasts(c.Token, refreshMargin) {
		return c, nil
	}
	token, err := u.refresh(ctx)
	if err != nil && lasts(c.Token, time.Second) {
		return c, nil
	}
	c.Token = token
	return c, err
}

func lasts(token string, margin time.Duration) bool {
	end := credential.Credential{Token: token}.End()
	return token != "" && (end.IsZero() || time.Until(end) > margin)
}

func ended(cause error) error {
	return diagnose.SignIn("sign-in needed: the ID token of the kubeconfig's user has ended, and %w", cause).
		Fix("Get a new kubeconfig from your issuer, or use source oidc, which keeps a sign-in of its own.")
}

// refresh spends the refresh token only if the next one can be written back: kubectl could not go on without it.
func (u oidcUser) refresh(ctx context.Context) (idToken string, err error) {
	switch {
	case u.config[refreshTokenField] == "":
		return "", ended(errors.New("it has no refresh token"))
	case u.file == "":
		return "", ended(errors.New("it is refreshed only in a file"))
	}
	// kubectl's lock cannot be waited for by kubectl, and outlives a killed holder, so the slow part runs under ours.
	locking, cancel := context.WithTimeout(ctx, 2*issuer.Deadline)
	defer cancel()
	unlock, err := u.store.Lock(locking, store.Notes, text.Digest("auth-provider", u.file, u.name))
	if err != nil {
		return "", ended(fmt.Errorf("refreshing it needs a lock in the store: %w", err))
	}
	defer unlock()

	// This also shows that the file can be written. Another process may have refreshed it by now.
	if err := u.edit(ctx, func(config map[string]string) { u.config = config }); err != nil {
		return "", ended(fmt.Errorf("its file cannot be written: %w", err))
	}
	if lasts(u.config[idTokenField], refreshMargin) {
		return u.config[idTokenField], nil
	}
	// From here on the answer holds the only copy of the next refresh token.
	ctx = context.WithoutCancel(ctx)
	answer, err := u.exchange(ctx)
	if err != nil {
		return "", err
	}
	idToken, _ = answer.Extra("id_token").(string)
	err = u.edit(ctx, func(config map[string]string) {
		config[idTokenField] = cmp.Or(idToken, config[idTokenField])
		config[refreshTokenField] = answer.RefreshToken
	})
	if err != nil {
		return "", diagnose.Failure("cannot write the new tokens to %s: %w", u.file, err)
	}
	if idToken == "" {
		return "", ended(errors.New("the issuer's answer holds no new one"))
	}
	return idToken, nil
}

func (u oidcUser) exchange(ctx context.Context) (*oauth2.Token, error) {
	const remedy = "Check the auth-provider's idp-issuer-url, client-id and client-secret."
	ca := text.PEM(u.config["idp-certificate-authority-data"])
	if file := u.config["idp-certificate-authority"]; ca == "" && file != "" {
		var err error
		ca, err = fsutil.ReadText(u.env.Abs(file))
		if err != nil {
			return nil, environ.FileError("idp-certificate-authority", err)
		}
	}
	client, address := issuer.New("OIDC issuer", ca), u.config["idp-issuer-url"]
	// As kubectl, which takes the token endpoint from whatever is at that address.
	ctx = oidc.InsecureIssuerURLContext(client.Context(ctx), address)
	provider, err := oidc.NewProvider(ctx, address)
	if err != nil {
		return nil, client.Explain(err, remedy)
	}
	config := oauth2.Config{ClientID: u.config["client-id"], ClientSecret: u.config["client-secret"], Endpoint: provider.Endpoint()}
	answer, err := config.TokenSource(issuer.SingleUse(ctx), &oauth2.Token{RefreshToken: u.config[refreshTokenField]}).Token()
	switch {
	case err == nil:
		return answer, nil
	case client.LastStatus().Code == "invalid_grant":
		return nil, ended(errors.New("so has its refresh token"))
	}
	return nil, client.Explain(err, remedy)
}

// edit changes the provider's settings in the file, as kubectl does.
func (u oidcUser) edit(ctx context.Context, change func(config map[string]string)) error {
	return fsutil.EditKubeconfig(ctx, u.file, func(old []byte) ([]byte, error) {
		file, err := clientcmd.Load([]byte(text.Decode(old)))
		if err != nil {
			return nil, errors.New("it is no longer a kubeconfig") // the parser's message may quote a secret
		}
		user := cmp.Or(file.AuthInfos[u.name], &api.AuthInfo{})
		if user.AuthProvider == nil || user.AuthProvider.Config["idp-issuer-url"] != u.config["idp-issuer-url"] {
			return nil, errors.New("its user has changed")
		}
		before := user.AuthProvider.DeepCopy().Config
		change(user.AuthProvider.Config)
		if maps.Equal(before, user.AuthProvider.Config) {
			return old, nil
		}
		return clientcmd.Write(*file)
	})
}
