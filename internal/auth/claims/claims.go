// Package claims reads what a credential says of itself. It checks no
// signature, and takes nothing that would let anyone use the credential.
package claims

import (
	"cmp"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"net/url"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/base/text"
)

// The types of credentials.
const (
	JWT         = "jwt"
	EKS         = "eks"
	Certificate = "certificate"
	Opaque      = "opaque"
)

// Info describe one token or certificate. `inspect --json` prints them.
type Info struct {
	Type           string    `json:"type"`
	Subject        string    `json:"subject,omitempty"`
	Username       string    `json:"username,omitempty"`
	Email          string    `json:"email,omitempty"`
	Groups         []string  `json:"groups,omitempty"`
	Issuer         string    `json:"issuer,omitempty"`
	Audience       []string  `json:"audience,omitempty"`
	Namespace      string    `json:"namespace,omitempty"`
	ServiceAccount string    `json:"service_account,omitempty"`
	Region         string    `json:"region,omitempty"`
	AccessKeyID    string    `json:"access_key_id,omitempty"`
	Hosts          []string  `json:"hosts,omitempty"`
	Authority      bool      `json:"authority,omitempty"`
	IssuedAt       time.Time `json:"issued_at,omitzero"`
	NotBefore      time.Time `json:"not_before,omitzero"`
	ExpiresAt      time.Time `json:"expires_at,omitzero"`
}

// Of describes c's certificates and then its token, the order in which a cluster tries them.
func Of(c credential.Credential) []Info {
	all := certificates(c.Certificate)
	if c.Token != "" {
		facts := Token(c.Token)
		if facts.ExpiresAt.IsZero() {
			facts.ExpiresAt = c.Expiry.UTC()
		}
		all = append(all, facts)
	}
	return all
}

// Token describes a bearer token.
func Token(token string) Info {
	if facts, ok := eksFacts(token); ok {
		return facts
	}
	var p payload
	if _, _, err := jwt.NewParser(jwt.WithPaddingAllowed()).ParseUnverified(token, &p); errors.Is(err, jwt.ErrTokenMalformed) {
		return Info{Type: Opaque}
	}
	facts := Info{
		Type: JWT, Subject: p.word("sub"), Username: cmp.Or(p.word("preferred_username"), p.word("upn"), p.word("name")), Email: p.word("email"),
		Groups: p.words("groups"), Issuer: p.word("iss"), Audience: p.words("aud"),
		IssuedAt: p.time("iat"), NotBefore: p.time("nbf"), ExpiresAt: p.time("exp"),
	}
	if account, ok := strings.CutPrefix(facts.Subject, "system:serviceaccount:"); ok {
		facts.Namespace, facts.ServiceAccount, _ = strings.Cut(account, ":")
		facts.Groups = []string{"system:serviceaccounts", "system:serviceaccounts:" + facts.Namespace}
	}
	return facts
}

// A payload keeps each claim raw: issuers differ on their types, and one odd
// claim must not hide the others.
type payload struct {
	jwt.RegisteredClaims
	raw map[string]json.RawMessage
}

func (p *payload) UnmarshalJSON(data []byte) error { return json.Unmarshal(data, &p.raw) }

func (p *payload) words(name string) []string {
	var words jwt.ClaimStrings
	_ = json.Unmarshal(p.raw[name], &words)
	return words
}

func (p *payload) word(name string) string { return strings.Join(p.words(name), ", ") }

func (p *payload) time(name string) time.Time {
	var date jwt.NumericDate
	if json.Unmarshal(p.raw[name], &date) != nil || date.Unix() <= 0 || date.UTC().Year() > 9999 {
		return time.Time{}
	}
	return date.UTC()
}

func eksFacts(token string) (Info, bool) {
	encoded, prefixed := strings.CutPrefix(token, "k8s-aws-v1.")
	if !prefixed {
		return Info{}, false
	}
	address, _ := text.DecodeBase64(encoded)
	u, err := url.Parse(string(address))
	if err != nil {
		return Info{}, false
	}
	scope := strings.Split(u.Query().Get("X-Amz-Credential"), "/")
	signed, err := time.Parse("20060102T150405Z", u.Query().Get("X-Amz-Date"))
	if err != nil || len(scope) != 5 || signed.Year() > 9998 {
		return Info{}, false
	}
	// EKS allows 15 minutes, whatever X-Amz-Expires says.
	return Info{Type: EKS, Issuer: u.Host, AccessKeyID: scope[0], Region: scope[2], IssuedAt: signed,
		ExpiresAt: signed.Add(15 * time.Minute)}, true
}

// certificates describes each certificate in PEM text.
func certificates(pemText string) (all []Info) {
	for block, rest := pem.Decode([]byte(pemText)); block != nil; block, rest = pem.Decode(rest) {
		c, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			continue
		}
		facts := Info{
			Type: Certificate, Subject: c.Subject.CommonName, Groups: c.Subject.Organization, Issuer: c.Issuer.String(),
			Hosts: c.DNSNames, Authority: c.IsCA, NotBefore: c.NotBefore.UTC(), ExpiresAt: c.NotAfter.UTC(),
		}
		for _, address := range c.IPAddresses {
			facts.Hosts = append(facts.Hosts, address.String())
		}
		all = append(all, facts)
	}
	return all
}
