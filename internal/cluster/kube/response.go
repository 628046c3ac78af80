package kube

import (
	"bytes"
	"encoding/json"
	"net/http"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/auth/claims"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/redact"
)

// maxErrorPage is how much of a failure's body is looked at.
const maxErrorPage = 256 << 10

// StatusJSON returns a failure in the form that an API server gives it, which clients print.
func StatusJSON(code int, reason metav1.StatusReason, message string) []byte {
	data, _ := json.Marshal(metav1.Status{
		TypeMeta: metav1.TypeMeta{Kind: "Status", APIVersion: "v1"},
		Status:   metav1.StatusFailure, Code: int32(code), Reason: reason, Message: message,
	})
	return data
}

// unauthenticated reports whether resp rejects the credential itself. Rancher says so with a 403 for a user whom no API server has.
func unauthenticated(resp *http.Response) bool {
	if resp.StatusCode != http.StatusForbidden {
		return resp.StatusCode == http.StatusUnauthorized
	}
	page, _, _ := Buffer(&resp.Body, resp.ContentLength, maxErrorPage)
	return bytes.Contains(page, []byte(`User \"system:unauthenticated\" cannot`))
}

// explainRefusal gives a 401 the cause that the server never states, and on the next line the remedy.
func explainRefusal(resp *http.Response, c credential.Credential) {
	skew, _ := ahead(resp)
	why := diagnose.Explain(claims.WhyRefused(c, skew))
	resp.Header.Set("Content-Type", "application/json")
	resp.Header.Del("Content-Encoding")
	ReplaceBody(resp, StatusJSON(resp.StatusCode, metav1.StatusReasonUnauthorized, why.Cause+"\n"+why.Remedy))
}

// hideToken is for the error page of a proxy in between, which may repeat our headers.
func hideToken(resp *http.Response, token string) {
	if token == "" {
		return
	}
	page, _, _ := Buffer(&resp.Body, resp.ContentLength, maxErrorPage)
	// A short token, as in a test cluster, is also part of ordinary words.
	if len(token) < 8 || !bytes.Contains(page, []byte(token)) {
		return
	}
	ReplaceBody(resp, bytes.ReplaceAll(page, []byte(token), []byte(redact.Mark)))
}
