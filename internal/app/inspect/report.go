package inspect

import (
	"time"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/auth/claims"
	"github.com/kubemint/kubemint/internal/base/diagnose"
)

// What a report was made from.
const (
	inputToken          = "token"
	inputCertificate    = "certificate"
	inputExecCredential = "exec-credential"
	inputKubeconfig     = "kubeconfig"
	InputSpec           = "spec"
)

// The states of a signature.
const (
	Unverified = "unverified"
	Verified   = "verified"
	Invalid    = "invalid"
)

// A Report is the shape of `inspect --json`. It prints no secret.
type Report struct {
	Version     int      `json:"version"`
	Input       string   `json:"input"`
	Context     string   `json:"context,omitempty"`
	Server      string   `json:"server,omitempty"`
	Credentials []Item   `json:"credentials"`
	Notes       []string `json:"notes,omitempty"`
}

// An Item is one token or certificate.
type Item struct {
	claims.Info
	Expired   bool   `json:"expired"`
	Lifetime  string `json:"lifetime"`
	Signature string `json:"signature"`

	token string
}

// Describe reports on a credential that came from input.
func Describe(input string, c credential.Credential) Report {
	report, now := Report{Version: 1, Input: input, Credentials: []Item{}}, time.Now()
	for _, facts := range claims.Of(c) {
		item := Item{Info: facts, Expired: facts.Expired(now), Lifetime: facts.Lifetime(now), Signature: Unverified}
		if facts.Type != claims.Certificate {
			item.token = c.Token
		}
		report.Credentials = append(report.Credentials, item)
	}
	return report
}

// AddFault notes a fault in the kubeconfig, if there is one.
func (r *Report) AddFault(fault error) {
	if fault != nil {
		found := diagnose.Explain(fault)
		r.Notes = append(r.Notes, "Beware: "+found.Cause+". "+found.Remedy)
	}
}

// AddImpersonation notes whom the credential's owner acts as, if anyone.
func (r *Report) AddImpersonation(user string) {
	if user != "" {
		r.Notes = append(r.Notes, "Requests made with it impersonate "+user+".")
	}
}
