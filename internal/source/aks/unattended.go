package aks

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/cachekey"
	"github.com/kubemint/kubemint/internal/diagnose"
	"github.com/kubemint/kubemint/internal/environ"
	"github.com/kubemint/kubemint/internal/fsutil"
	"github.com/kubemint/kubemint/internal/issuer"
	"github.com/kubemint/kubemint/internal/redact"
	"github.com/kubemint/kubemint/internal/source"
)

// A method makes the SDK's credential for one mint, since that has a cache of its own.
type method func(context.Context, azcore.ClientOptions) (azcore.TokenCredential, error)

// unattended returns the source, and what it proves itself with, for the cache key.
func (s settings) unattended(in source.Input) (credential.Source, func() cachekey.Key, error) {
	var m method
	var proof []string
	var err error
	switch s.login {
	case spn:
		m, proof, err = s.servicePrincipal(in)
	case workloadIdentity:
		m, proof, err = s.federated(in.Env)
	default:
		return s.source(in.Env, s.local), func() cachekey.Key { return cachekey.Azure.Key(in.Env) }, source.InProcess(cachekey.Azure, in.Env)
	}
	return s.source(in.Env, m), func() cachekey.Key { return cachekey.New(proof...) }, err
}

func (s settings) servicePrincipal(in source.Input) (method, []string, error) {
	secret, err := in.Env.Read(in.Spec, source.ClientSecretKey)
	if err != nil {
		return nil, nil, err
	}
	if !in.Spec.Has(certificateKey) {
		secret = cmp.Or(secret, s.vars.Get("CLIENT_SECRET"))
	}
	if secret != "" {
		return func(_ context.Context, o azcore.ClientOptions) (azcore.TokenCredential, error) {
			return azidentity.NewClientSecretCredential(s.tenant, s.client, secret, &azidentity.ClientSecretCredentialOptions{ClientOptions: o, DisableInstanceDiscovery: true})
		}, []string{secret}, nil
	}
	data, password, err := s.readCertificate(in)
	return func(_ context.Context, o azcore.ClientOptions) (azcore.TokenCredential, error) {
		chain, key, err := parseCertificate(data, password)
		if err != nil {
			return nil, err
		}
		return azidentity.NewClientCertificateCredential(s.tenant, s.client, chain, key, &azidentity.ClientCertificateCredentialOptions{ClientOptions: o, DisableInstanceDiscovery: true})
	}, []string{string(data), password}, err
}

// federated prefers GitHub's endpoint, which gives a new assertion for each renewal.
func (s settings) federated(env environ.Environment) (method, []string, error) {
	github, inJob := issuer.GitHubJob(env.Vars)
	assertion := s.vars.Get("OIDC_TOKEN")
	switch file := cmp.Or(s.vars.Get("FEDERATED_TOKEN_FILE"), s.vars.Get("OIDC_TOKEN_FILE_PATH")); {
	case inJob:
	case file != "":
		text, err := fsutil.ReadText(env.Abs(file))
		if err != nil {
			return nil, nil, environ.FileError("the federated token file", err)
		}
		assertion = strings.TrimSpace(text)
	case assertion == "":
		return nil, nil, diagnose.Usage("login workloadidentity finds no token to present for client %s", s.client).
			Fix("Set AZURE_FEDERATED_TOKEN_FILE, ARM_OIDC_TOKEN_FILE_PATH or ARM_OIDC_TOKEN. %s", issuer.GitHubRemedy)
	}
	return func(ctx context.Context, o azcore.ClientOptions) (_ azcore.TokenCredential, err error) {
		current := assertion
		if inJob {
			if current, err = github.IDToken(ctx, "", "api://AzureADTokenExchange"); err != nil {
				return nil, err
			}
		}
		return azidentity.NewClientAssertionCredential(s.tenant, s.client, func(context.Context) (string, error) { return current, nil },
			&azidentity.ClientAssertionCredentialOptions{ClientOptions: o, DisableInstanceDiscovery: true})
	}, []string{github.URL, github.Token, assertion}, nil
}

// local asks this machine: its Azure CLI, or its metadata service, whose quirks the SDK's own client knows.
func (s settings) local(context.Context, azcore.ClientOptions) (azcore.TokenCredential, error) {
	if s.login == azureCLI {
		return azidentity.NewAzureCLICredential(&azidentity.AzureCLICredentialOptions{TenantID: s.tenant})
	}
	var options azidentity.ManagedIdentityCredentialOptions
	if s.client != "" {
		options.ID = azidentity.ClientID(s.client)
	}
	return azidentity.NewManagedIdentityCredential(&options)
}

func (s settings) source(env environ.Environment, m method) credential.SourceFunc {
	return func(ctx context.Context) (credential.Credential, error) {
		client := issuer.New("Entra", s.ca)
		azure, err := m(ctx, azcore.ClientOptions{
			Cloud: cloud.Configuration{ActiveDirectoryAuthorityHost: s.authority}, Transport: client.HTTP(), Retry: policy.RetryOptions{MaxRetries: -1},
		})
		if err != nil {
			return credential.Credential{}, err
		}
		ctx, cancel := context.WithTimeout(ctx, issuer.Deadline)
		defer cancel()
		token, err := azure.GetToken(ctx, policy.TokenRequestOptions{Scopes: []string{s.scope()}})
		if err != nil {
			return credential.Credential{}, s.explain(client, env, err)
		}
		return credential.Credential{Token: token.Token, Expiry: token.ExpiresOn}, nil
	}
}

func (s settings) explain(client *issuer.Client, env environ.Environment, err error) error {
	switch s.login {
	case azureCLI:
		if strings.Contains(err.Error(), "az login") {
			return diagnose.SignIn("sign-in needed: the Azure CLI has none that is current").Fix("Run: az login")
		}
		return issuer.Explain("Azure CLI", err, "Check that az is on PATH, and that `az account show` works.", redact.Variables(env.Vars))
	case managedIdentity:
		if failed, ok := errors.AsType[*azidentity.AuthenticationFailedError](err); ok && failed.RawResponse != nil {
			body, _ := runtime.Payload(failed.RawResponse)
			err = issuer.NewRefusal("the metadata service", failed.RawResponse, body)
		}
		return issuer.Explain("Managed identity", err, "Check that this machine has that identity; client_id chooses among several.", redact.Variables(env.Vars))
	}
	return client.Explain(err, "Check tenant_id and client_id, and that the application's secret, certificate or federated credential is current.")
}
