package aks

import (
	"bytes"
	"cmp"
	"context"
	"crypto"
	"crypto/x509"
	"encoding/base64"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/kubemint/kubemint/internal/auth/cachekey"
	"github.com/kubemint/kubemint/internal/auth/source"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/fsutil"
	"github.com/kubemint/kubemint/internal/base/spec"
)

// certificate is the login of a service principal that has no secret.
func (s settings) certificate(in source.Input) (method, error) {
	password, err := in.Env.Read(in.Spec, passwordKey)
	if err != nil {
		return method{}, err
	}
	password = cmp.Or(password, s.vars.Get("CLIENT_CERTIFICATE_PASSWORD"))
	data, proof, err := s.readCertificate(in)
	if err != nil {
		return method{}, err
	}
	proof = proof.With(in.SecretKey(passwordKey, password))
	return s.application(proof, func(_ context.Context, o azcore.ClientOptions) (azcore.TokenCredential, error) {
		chain, key, err := parseCertificate(data, password)
		if err != nil {
			return nil, err
		}
		// An application that trusts a subject name and issuer, and not one thumbprint, needs the chain.
		return azidentity.NewClientCertificateCredential(s.tenant, s.client, chain, key,
			&azidentity.ClientCertificateCredentialOptions{ClientOptions: o, DisableInstanceDiscovery: true, SendCertificateChain: true})
	}), nil
}

func (s settings) readCertificate(in source.Input) ([]byte, cachekey.Key, error) {
	file := in.Spec[certificateKey.Name+spec.FileSuffix]
	if !in.Spec.Has(certificateKey) {
		file = s.vars.Get("CLIENT_CERTIFICATE_PATH")
	}
	if file != "" {
		// Not as text: PKCS #12 is binary.
		data, err := fsutil.Read(in.Env.Abs(file))
		if err != nil {
			err = environ.FileError(certificateKey.Name+spec.FileSuffix, err)
		}
		return data, source.FileKey(in.Env.Abs(file), string(data)), err
	}
	text, err := in.Env.Read(in.Spec, certificateKey)
	text = cmp.Or(text, s.vars.Get("CLIENT_CERTIFICATE"))
	if err == nil && text == "" {
		err = diagnose.Usage("{login} spn finds no secret or certificate for client %s", s.client).
			Fix("Set {client_secret} or {azure_certificate}, or ARM_CLIENT_SECRET or AZURE_CLIENT_SECRET.")
	}
	return []byte(text), cachekey.New(text), err
}

func parseCertificate(data []byte, password string) (chain []*x509.Certificate, key crypto.PrivateKey, err error) {
	if decoded, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(string(data)), "")); err == nil {
		data = decoded
	}
	if bytes.Contains(data, []byte("-----BEGIN")) {
		chain, key, err = azidentity.ParseCertificates(data, nil)
	} else {
		// The SDK cannot read what OpenSSL 3 writes.
		var leaf *x509.Certificate
		key, leaf, chain, err = pkcs12.DecodeChain(data, password)
		chain = append([]*x509.Certificate{leaf}, chain...)
	}
	if err != nil {
		return nil, nil, diagnose.Usage("{azure_certificate} is not a certificate with its RSA key, or its password is wrong").
			Fix("Give both in one PEM text, or PKCS #12 data with {azure_certificate_password}.")
	}
	return chain, key, nil
}
