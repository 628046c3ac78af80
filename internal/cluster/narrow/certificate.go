package narrow

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/retry"
	"github.com/kubemint/kubemint/internal/cluster/kube"
)

const (
	requestsPath = "/apis/certificates.k8s.io/v1/certificatesigningrequests"
	signer       = "kubernetes.io/kube-apiserver-client"
	removalWait  = 5 * time.Second
)

var errUnsigned = errors.New("the request was approved, but nothing signed it")

type signingRequest struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Metadata   struct {
		Name string `json:"name"`
	} `json:"metadata"`
	Spec struct {
		Request           []byte   `json:"request"`
		SignerName        string   `json:"signerName"`
		ExpirationSeconds int64    `json:"expirationSeconds"`
		Usages            []string `json:"usages"`
	} `json:"spec"`
	Status signingStatus `json:"status,omitzero"`
}

type signingStatus struct {
	Conditions  []condition `json:"conditions"`
	Certificate []byte      `json:"certificate,omitempty"`
}

type condition struct {
	Type    string `json:"type"`
	Status  string `json:"status"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

// parseSubject reads "CN=name,O=group", OpenSSL's "/CN=name/O=group", or a bare name.
func parseSubject(text string) (subject pkix.Name, err error) {
	if !strings.Contains(text, "=") {
		return pkix.Name{CommonName: text}, nil
	}
	parts := strings.Split(text, ",")
	if rest, ok := strings.CutPrefix(text, "/"); ok {
		parts = strings.Split(rest, "/")
	}
	bad := errors.New("must be CN=name, with an O=group for each group, between commas")
	for _, part := range parts {
		field, value, _ := strings.Cut(part, "=")
		switch field, value = strings.ToUpper(strings.TrimSpace(field)), strings.TrimSpace(value); {
		case field == "CN" && value != "" && subject.CommonName == "":
			subject.CommonName = value
		case field == "O" && value != "":
			subject.Organization = append(subject.Organization, value)
		default:
			return subject, bad
		}
	}
	if subject.CommonName == "" {
		return subject, bad
	}
	return subject, nil
}

// newKey returns a private key and a request to certify it, in PEM.
func newKey(subjectText string) (key, request []byte, err error) {
	subject, err := parseSubject(subjectText)
	if err != nil {
		return nil, nil, err
	}
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	key, err = x509.MarshalECPrivateKey(private)
	if err != nil {
		return nil, nil, err
	}
	request, err = x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{Subject: subject}, private)
	return pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: key}),
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: request}), err
}

func (r Narrowing) certificate(ctx context.Context, subject string) (credential.Credential, error) {
	csr := signingRequest{APIVersion: "certificates.k8s.io/v1", Kind: "CertificateSigningRequest"}
	key, asked, err := newKey(subject)
	if err != nil {
		return credential.Credential{}, err
	}
	// Named here, so that it can be removed even if the answer to its creation is lost.
	csr.Metadata.Name = "kubemint-" + strings.ToLower(rand.Text())
	csr.Spec.Request, csr.Spec.SignerName, csr.Spec.Usages = asked, signer, []string{"digital signature", "client auth"}
	csr.Spec.ExpirationSeconds = int64(r.TTL.Seconds())

	var certificate []byte
	err = retryCall(ctx, http.StatusTooManyRequests, func() error {
		if _, err := kube.Post(ctx, r.Client, requestsPath, csr); kube.Code(err) != http.StatusConflict {
			return err
		}
		return nil
	})
	if kube.Code(err) == 0 {
		defer r.remove(ctx, csr.Metadata.Name)
	}
	if err == nil {
		certificate, err = r.approve(ctx, requestsPath+"/"+csr.Metadata.Name)
	}
	if err == nil {
		return credential.Credential{Certificate: string(certificate), Key: string(key)}, nil
	}
	failure := diagnose.Failure("no certificate for {certificate_subject} %s: %w", subject, err)
	switch {
	case errors.Is(err, errUnsigned):
		return credential.Credential{}, failure.Fix("This cluster does not sign client certificates, as EKS does not. Use {service_account}.")
	case kube.Code(err) == http.StatusForbidden:
		return credential.Credential{}, failure.
			Fix("The source's identity needs create, get and delete on certificatesigningrequests, patch on their approval,\n"+
				"and approve on the signer %s. No certificate is given for the group system:masters.", signer)
	}
	return credential.Credential{}, failure
}

// approve returns the certificate once it is signed.
func (r Narrowing) approve(ctx context.Context, path string) ([]byte, error) {
	approval := map[string]signingStatus{"status": {Conditions: []condition{{Type: "Approved", Status: "True", Reason: "KubemintApprove"}}}}
	var csr signingRequest
	err := retryCall(ctx, http.StatusConflict, func() (err error) {
		csr, err = kube.Send[signingRequest](ctx, r.Client, http.MethodPatch, path+"/approval", approval)
		return err
	})
	if err != nil {
		return nil, err
	}
	err = retry.Do(ctx, func(err error) bool { return errors.Is(err, errUnsigned) || kube.Transient(err) }, func() (err error) {
		if csr, err = kube.Get[signingRequest](ctx, r.Client, path); err != nil || len(csr.Status.Certificate) > 0 {
			return err
		}
		for _, c := range csr.Status.Conditions {
			if c.Type == "Denied" || c.Type == "Failed" {
				return fmt.Errorf("the request is %s: %s %s", c.Type, c.Reason, c.Message)
			}
		}
		return errUnsigned
	})
	return csr.Status.Certificate, err
}

func (r Narrowing) remove(ctx context.Context, name string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), removalWait)
	defer cancel()
	if err := kube.Delete(ctx, r.Client, requestsPath+"/"+name); kube.Code(err) != 0 && kube.Code(err) != http.StatusNotFound {
		r.Warn(fmt.Errorf("the signing request %s stays until the cluster removes it: %w", name, err))
	}
}
