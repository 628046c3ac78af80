package aks

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/auth/cachekey"
	"github.com/kubemint/kubemint/internal/auth/issuer"
	"github.com/kubemint/kubemint/internal/auth/source"
	"github.com/kubemint/kubemint/internal/base/diagnose"
)

// newCredential makes the SDK's credential for one mint, since that has a cache of its own.
type newCredential func(context.Context, azcore.ClientOptions) (azcore.TokenCredential, error)

// application is the login of an application that proves itself to Entra.
func (s settings) application(proof cachekey.Key, create newCredential) method {
	mint := func(ctx context.Context) (credential.Credential, error) {
		client := issuer.New("Entra", s.ca)
		azure, err := create(ctx, azcore.ClientOptions{
			Cloud: cloud.Configuration{ActiveDirectoryAuthorityHost: s.authority}, Transport: client.HTTP(),
			Retry: policy.RetryOptions{MaxRetries: -1},
		})
		if err != nil {
			return credential.Credential{}, err
		}
		c, err := s.token(ctx, azure)
		if err != nil {
			const remedy = "Check tenant_id and client_id, and that the application's secret, certificate or federated credential is current."
			return c, client.Explain(err, remedy)
		}
		return c, nil
	}
	return method{source: credential.SourceFunc(mint), key: func() cachekey.Key { return proof }}
}

func (s settings) token(ctx context.Context, azure azcore.TokenCredential) (credential.Credential, error) {
	ctx, cancel := context.WithTimeout(ctx, issuer.Deadline)
	defer cancel()
	token, err := azure.GetToken(ctx, policy.TokenRequestOptions{Scopes: []string{s.scope()}})
	return credential.Credential{Token: token.Token, Expiry: token.ExpiresOn}, err
}

func (s settings) servicePrincipal(in source.Input) (method, error) {
	if in.Spec.Has(certificateKey) {
		return s.certificate(in)
	}
	secret, err := in.Env.Read(in.Spec, source.ClientSecretKey)
	if err != nil {
		return method{}, err
	}
	secret = cmp.Or(secret, s.vars.Get("CLIENT_SECRET"))
	proof := in.SecretKey(source.ClientSecretKey, secret)
	if secret == "" {
		file := s.vars.Get("CLIENT_SECRET_FILE_PATH")
		if file == "" {
			return s.certificate(in)
		}
		secret, err = readFile(s.env, "ARM_CLIENT_SECRET_FILE_PATH", file)
		proof = source.FileKey(s.env.Abs(file), secret)
	}
	return s.application(proof, func(_ context.Context, o azcore.ClientOptions) (azcore.TokenCredential, error) {
		return azidentity.NewClientSecretCredential(s.tenant, s.client, secret,
			&azidentity.ClientSecretCredentialOptions{ClientOptions: o, DisableInstanceDiscovery: true})
	}), err
}

// federated is the login of an application that presents another issuer's token, the assertion.
func (s settings) federated(proof cachekey.Key, assertion func(context.Context) (string, error)) method {
	return s.application(proof, func(ctx context.Context, o azcore.ClientOptions) (azcore.TokenCredential, error) {
		// Not inside the SDK's call, which would hide whose failure it is.
		token, err := assertion(ctx)
		if err != nil {
			return nil, err
		}
		return azidentity.NewClientAssertionCredential(s.tenant, s.client, func(context.Context) (string, error) { return token, nil },
			&azidentity.ClientAssertionCredentialOptions{ClientOptions: o, DisableInstanceDiscovery: true})
	})
}

// workloadIdentity prefers GitHub's endpoint, which gives a new assertion for each renewal.
func (s settings) workloadIdentity() (_ method, err error) {
	github, inJob := issuer.GitHubJob(s.env.Vars)
	if inJob {
		return s.federated(cachekey.New(github.URL, github.Token), func(ctx context.Context) (string, error) {
			return github.IDToken(ctx, "", "api://AzureADTokenExchange")
		}), nil
	}
	token := s.vars.Get("OIDC_TOKEN")
	proof := cachekey.New(token)
	file := cmp.Or(s.vars.Get("FEDERATED_TOKEN_FILE"), s.vars.Get("OIDC_TOKEN_FILE_PATH"))
	if file != "" {
		token, err = readFile(s.env, "the federated token file", file)
		proof = source.FileKey(s.env.Abs(file), token)
	} else if token == "" {
		err = diagnose.Usage("{login} workloadidentity finds no token to present for client %s", s.client).
			Fix("Set AZURE_FEDERATED_TOKEN_FILE, ARM_OIDC_TOKEN_FILE_PATH or ARM_OIDC_TOKEN. %s\n"+
				`In Azure DevOps, set login = "azurepipelines".`, issuer.GitHubRemedy)
	}
	return s.federated(proof, func(context.Context) (string, error) { return token, nil }), err
}

// pipeline asks Azure DevOps for a service connection's assertion, at each renewal.
func (s settings) pipeline() (method, error) {
	vars := s.env.Vars
	connection := cmp.Or(
		s.vars.Get("ADO_PIPELINE_SERVICE_CONNECTION_ID"), s.vars.Get("OIDC_AZURE_SERVICE_CONNECTION_ID"), s.vars.Get("SERVICE_CONNECTION_ID"))
	jobToken := cmp.Or(vars.Get("ARM_OIDC_REQUEST_TOKEN"), vars.Get("SYSTEM_ACCESSTOKEN"))
	address, err := url.Parse(cmp.Or(vars.Get("ARM_OIDC_REQUEST_URL"), vars.Get("SYSTEM_OIDCREQUESTURI")))
	switch {
	case err != nil || address.Host == "":
		return method{}, diagnose.Usage("{login} azurepipelines finds no URL in ARM_OIDC_REQUEST_URL or SYSTEM_OIDCREQUESTURI").
			Fix("Run in an Azure DevOps pipeline.")
	case jobToken == "":
		return method{}, diagnose.Usage("{login} azurepipelines needs ARM_OIDC_REQUEST_TOKEN or SYSTEM_ACCESSTOKEN").
			Fix("Add SYSTEM_ACCESSTOKEN: $(System.AccessToken) to the step's env.")
	case connection == "":
		return method{}, diagnose.Usage("{login} azurepipelines finds no service connection for client %s", s.client).
			Fix("Set ARM_ADO_PIPELINE_SERVICE_CONNECTION_ID to its ID.")
	}
	query := address.Query()
	query.Set("api-version", cmp.Or(query.Get("api-version"), "7.1"))
	query.Set("serviceConnectionId", connection)
	address.RawQuery = query.Encode()
	request := issuer.JSONCall{URL: address.String(), Body: []byte{}, Header: http.Header{
		"Authorization":         {"Bearer " + jobToken},
		"X-Tfs-Fedauthredirect": {"Suppress"}, // or a refusal is a redirect to a sign-in page
	}}
	return s.federated(cachekey.New(request.URL, jobToken), func(ctx context.Context) (string, error) {
		client := issuer.New("Azure DevOps", "")
		reply, err := issuer.Call[struct{ OIDCToken string }](ctx, client, request)
		if err == nil && reply.OIDCToken == "" {
			err = errors.New("its answer holds no token")
		}
		if err != nil {
			return "", client.Explain(err, "Check the service connection's ID, and that a task of this job uses the connection.")
		}
		return reply.OIDCToken, nil
	}), nil
}
