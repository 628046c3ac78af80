// Package inspect says what a credential is, in whatever form it was pasted.
package inspect

import (
	"cmp"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/auth/claims"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/text"
)

// maxLayers is how often base64 may be wrapped around a credential.
const maxLayers = 3

// Text recognises a credential. Nothing is run or contacted. A kubeconfig's
// relative paths start at dir, and context picks one of its contexts.
func Text(data []byte, dir, context string) (Report, error) {
	input := text.Decode(data)
	outer, err := recognise(input, dir, context)
	if err == nil && !outer.opaque() || isKubeconfig(input) {
		return outer, err
	}
	// Many an opaque token is valid base64, so only something known counts as found inside.
	inside := bareToken(input)
	for range maxLayers {
		decoded, ok := text.DecodeBase64(inside)
		if !ok {
			break
		}
		inside = text.Decode(decoded)
		inner, err := recognise(inside, dir, context)
		if err == nil && !inner.opaque() || isKubeconfig(inside) || strings.Contains(inside, "-----BEGIN") {
			return inner, err
		}
		inside = bareToken(inside)
	}
	if found, err := search(input); err != nil || len(found.Credentials) > 0 {
		return found, err
	}
	return outer, err
}

func (r Report) opaque() bool {
	return len(r.Credentials) == 1 && r.Credentials[0].Type == claims.Opaque
}

func isKubeconfig(input string) bool {
	return regexp.MustCompile(`(?m)(^|[{,])\s*"?(clusters|contexts|users)"?\s*:`).MatchString(unquote(input))
}

// search is the last resort: a token of a known shape, or its base64, among other text.
func search(input string) (Report, error) {
	shape := regexp.MustCompile(`eyJ[\w-]+\.[\w-]+\.[\w-]*|k8s-aws-v1\.[\w-]+|ZXlK[\w+/=]+`)
	for _, form := range []string{input, unwrap(input)} {
		var tokens []string
		for _, token := range shape.FindAllString(form, -1) {
			if decoded, ok := text.DecodeBase64(token); ok && strings.HasPrefix(token, "ZXlK") {
				token = strings.TrimSpace(string(decoded))
			}
			if claims.Token(token).Type != claims.Opaque {
				tokens = append(tokens, token)
			}
		}
		slices.Sort(tokens)
		switch tokens = slices.Compact(tokens); {
		case len(tokens) > 1:
			return Report{}, diagnose.Usage("the input holds %d tokens", len(tokens)).Fix("Give one.")
		case len(tokens) == 1:
			return Describe(inputToken, credential.Credential{Token: tokens[0]}), nil
		}
	}
	// An encrypted JWT has five parts, and is opaque.
	if token := bareToken(input); strings.HasPrefix(token, "eyJ") && strings.Contains(token, ".") && strings.Count(token, ".") < 4 {
		return Report{}, diagnose.Usage("the input starts like a JWT, but is damaged or cut short")
	}
	return Report{}, nil
}

func unwrap(input string) string {
	return regexp.MustCompile(`\s*\\?\r?\n\s*`).ReplaceAllString(input, "")
}

// bareToken takes away line wraps, and what stands before a token in a header, in YAML or in a shell.
func bareToken(input string) string {
	label := regexp.MustCompile(`(?i)^((export\s+)?"?[-\w]*(authorization|token|-data)"?(:\s*|=|\s+=\s+)["']?)?(bearer\s+)?`)
	return unwrap(unquote(strings.TrimRight(label.ReplaceAllString(unquote(input), ""), `"',`)))
}

func recognise(input, dir, context string) (Report, error) {
	bare := unquote(input)
	switch {
	case bare == "":
		return Report{}, diagnose.Usage("the input is empty")
	case isKubeconfig(input):
		// As it is first: yamlencode's text starts and ends with a quote that belongs to it.
		if report, err := fromKubeconfig(input, dir, context); err == nil {
			return report, nil
		}
		return fromKubeconfig(bare, dir, context)
	case strings.HasPrefix(bare, "{"):
		return fromJSON(unwrap(bare))
	case strings.Contains(bare, "-----BEGIN"):
		return fromPEM(text.PEM(bare))
	}
	token := bareToken(input)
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
	ExpirationTimestamp   string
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
	told, _ := time.Parse(time.RFC3339, s.ExpirationTimestamp)
	c := credential.Credential{
		Token: strings.TrimSpace(cmp.Or(s.Token, s.IDToken, s.AccessToken)), Certificate: text.PEM(s.ClientCertificateData), Expiry: told,
	}
	report := Describe(inputExecCredential, c)
	if len(report.Credentials) == 0 {
		return report, diagnose.Usage("the JSON holds neither a token nor a certificate").
			Fix("An ExecCredential has status.token or status.clientCertificateData.")
	}
	if !told.IsZero() {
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
