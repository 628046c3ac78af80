package aks

import (
	"bytes"
	"cmp"
	"crypto"
	"crypto/x509"
	"encoding/base64"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/kubemint/kubemint/internal/diagnose"
	"github.com/kubemint/kubemint/internal/environ"
	"github.com/kubemint/kubemint/internal/fsutil"
	"github.com/kubemint/kubemint/internal/source"
	"github.com/kubemint/kubemint/internal/spec"
)

func (s settings) readCertificate(in source.Input) (data []byte, password string, err error) {
	if password, err = in.Env.Read(in.Spec, passwordKey); err != nil {
		return nil, "", err
	}
	password = cmp.Or(password, s.vars.Get("CLIENT_CERTIFICATE_PASSWORD"))
	file, text := in.Spec[certificateKey.Name+spec.FileSuffix], ""
	switch {
	case file != "":
	case in.Spec.Has(certificateKey):
		text, err = in.Env.Read(in.Spec, certificateKey)
	default:
		file, text = s.vars.Get("CLIENT_CERTIFICATE_PATH"), s.vars.Get("CLIENT_CERTIFICATE")
	}
	switch {
	case file != "":
		// Not as text: PKCS #12 is binary.
		if data, err = fsutil.Read(in.Env.Abs(file)); err != nil {
			err = environ.FileError(certificateKey.Name+spec.FileSuffix, err)
		}
		return data, password, err
	case err == nil && text == "":
		err = diagnose.Usage("login spn finds no secret or certificate for client %s", s.client).
			Fix("Set client_secret or azure_certificate, or ARM_CLIENT_SECRET or AZURE_CLIENT_SECRET.")
	}
	return []byte(text), password, err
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
		return nil, nil, diagnose.Usage("azure_certificate is not a certificate with its RSA key, or its password is wrong").
			Fix("Give both in one PEM text, or PKCS #12 data with azure_certificate_password.")
	}
	return chain, key, nil
}
