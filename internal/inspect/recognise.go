// Package inspect says what a credential is, in whatever form it was pasted.
package inspect

import (
	"cmp"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/claims"
	"github.com/kubemint/kubemint/internal/diagnose"
	"github.com/kubemint/kubemint/internal/text"
)

// maxLayers is how often base64 may be wrapped around a credential.
const maxLayers = 3

// Text recognises a credential. Nothing is run or contacted. A kubeconfig's
// relative paths start at dir, and context picks one of its contexts.
func Text(data []byte, dir, context string) (Report, error) {
	outer, err := recognise(text.Decode(data), dir, context)
	inner, innerErr := outer, err
	for range maxLayers {
		if inner.Input != inputToken || inner.Credentials[0].Type != claims.Opaque || innerErr != nil {
			break
		}
		// Many an opaque token is valid base64, so only something known counts as found inside.
		decoded, ok := text.Unbase(inner.Credentials[0].token)
		if !ok {
			break
		}
		inner, innerErr = recognise(text.Decode(decoded), dir, context)
		if innerErr == nil && (inner.Input != inputToken || inner.Credentials[0].Type != claims.Opaque) {
			return inner, nil
		}
	}
	return outer, err
}

func recognise(input, dir, context string) (Report, error) {
	bare := unquote(input)
	switch {
	case bare == "":
		return Report{}, diagnose.Usage("the input is empty")
	case regexp.MustCompile(`(?m)(^|[{,])\s*"?(clusters|contexts|users)"?\s*:`).MatchString(bare):
		return fromKubeconfig(bare, dir, context)
	case strings.HasPrefix(bare, "{"):
		return fromJSON(bare)
	case strings.Contains(bare, "-----BEGIN"):
		return fromPEM(text.PEM(bare))
	}
	// A header, a line of YAML or of a shell, or the scheme alone.
	label := regexp.MustCompile(`(?i)^((export\s+)?"?[-\w]*(authorization|token|-data)"?(:\s*|=)["']?)?(bearer\s+)?`)
	bare = unquote(strings.TrimRight(label.ReplaceAllString(bare, ""), `"',`))
	token := regexp.MustCompile(`\s*\\?\r?\n\s*`).ReplaceAllString(bare, "")
	if spaceless := strings.Join(strings.Fields(token), ""); claims.Token(spaceless).Type != claims.Opaque {
		token = spaceless
	}
	if (credential.Credential{Token: token}).Validate() != nil {
		return Report{}, diagnose.Usage("the input is not a token, a certificate, an ExecCredential or a kubeconfig")
	}
	return Describe(inputToken, credential.Credential{Token: token}), nil
}

func unquote(input string) string {
	input = strings.TrimSpace(input)
	var plain string
	if strings.HasPrefix(input, `"`) && json.Unmarshal([]byte(input), &plain) == nil {
		return strings.TrimSpace(plain)
	}
	return strings.TrimSpace(strings.Trim(input, "\"'`“”‘’"))
}

// A status is an ExecCredential's, or an answer of an OAuth endpoint.
type status struct {
	Token                 string
	ClientCertificateData string
	ExpirationTimestamp   time.Time
	IDToken               string `json:"id_token"`
	AccessToken           string `json:"access_token"`
}

func fromJSON(input string) (Report, error) {
	var whole struct {
		status
		Status status
	}
	// A field of another type leaves the rest readable.
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal([]byte(input), &whole)); ok {
		return Report{}, diagnose.Usage("the input looks like JSON, but breaks at byte %d", syntax.Offset)
	}
	s := cmp.Or(whole.Status, whole.status)
	c := credential.Credential{Token: strings.TrimSpace(cmp.Or(s.Token, s.IDToken, s.AccessToken)), Certificate: text.PEM(s.ClientCertificateData), Expiry: s.ExpirationTimestamp}
	report := Describe(inputExecCredential, c)
	if len(report.Credentials) == 0 {
		return report, diagnose.Usage("the JSON holds neither a token nor a certificate").Fix("An ExecCredential has status.token or status.clientCertificateData.")
	}
	if told := s.ExpirationTimestamp; !told.IsZero() {
		report.Notes = append(report.Notes, fmt.Sprintf("Clients are told to ask again at %s.", told.UTC().Format(time.RFC3339)))
	}
	return report, nil
}

func fromPEM(input string) (Report, error) {
	report := Describe(inputCertificate, credential.Credential{Certificate: input})
	hasKey := strings.Contains(input, "PRIVATE KEY-----")
	switch block, _ := pem.Decode([]byte(input)); {
	case len(report.Credentials) > 0 && hasKey:
		report.Notes = append(report.Notes, "A private key came with it.")
	case len(report.Credentials) > 0:
	case hasKey:
		return report, diagnose.Usage("the input is a private key, which names nobody").Fix("Inspect its certificate.")
	case block == nil:
		return report, diagnose.Usage("the PEM text is damaged or cut short")
	default:
		return report, diagnose.Usage("the PEM text holds no certificate")
	}
	return report, nil
}
