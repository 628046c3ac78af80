package aks

import (
	"context"
	"errors"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/auth/cachekey"
	"github.com/kubemint/kubemint/internal/auth/issuer"
	"github.com/kubemint/kubemint/internal/auth/source"
	"github.com/kubemint/kubemint/internal/base/redact"
)

// managedIdentity asks this machine's metadata service, whose quirks the SDK's own client knows.
func (s settings) managedIdentity() (method, error) {
	const azureMLClientVar = "DEFAULT_IDENTITY_CLIENT_ID"
	key := func() cachekey.Key {
		return cachekey.Azure.Key(s.env, cachekey.Declared{}).With(cachekey.Machine(), cachekey.New(s.env.Vars.Get(azureMLClientVar)))
	}
	err := source.InProcess(s.env.Vars, []string{"IDENTITY_*", "MSI_*", "IMDS_*", azureMLClientVar})
	return method{source: credential.SourceFunc(s.askMetadataService), key: key}, err
}

func (s settings) askMetadataService(ctx context.Context) (credential.Credential, error) {
	var options azidentity.ManagedIdentityCredentialOptions
	if s.client != "" {
		options.ID = azidentity.ClientID(s.client)
	} else if s.resourceID != "" {
		options.ID = azidentity.ResourceID(s.resourceID)
	}
	azure, err := azidentity.NewManagedIdentityCredential(&options)
	if err != nil {
		return credential.Credential{}, err
	}
	c, err := s.token(ctx, azure)
	if err == nil {
		return c, nil
	}
	failed, ok := errors.AsType[*azidentity.AuthenticationFailedError](err)
	if ok && failed.RawResponse != nil {
		body, _ := runtime.Payload(failed.RawResponse)
		err = issuer.NewStatusError("the metadata service", failed.RawResponse, body)
	}
	const remedy = "Check that this machine has that identity; client_id chooses among several."
	return c, issuer.Explain("Managed identity", err, remedy, redact.Variables(s.env.Vars))
}
