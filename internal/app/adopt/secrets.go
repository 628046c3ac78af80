package adopt

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/kubemint/kubemint/internal/base/redact"
)

// secretsIn returns the secrets that are written as constants in the text of one argument, or of a whole block.
func secretsIn(name, text string) (secrets []string) {
	const computed = "computed"
	secretNames := []string{"token", "password", "client_key", "private_key", "secret_key", "credentials", "web_identity_token"}
	isSecret := slices.Contains(secretNames, name)
	// The JSON of Google credentials has quotes or several lines, and is long in base64.
	isPath := name == "credentials" && !strings.ContainsAny(text, "\\\n") && len(text) < 256
	var words []string // as a plugin would get them
	tokens := tokensOf(text)
	for i, token := range tokens {
		word := string(token.Bytes)
		if token.Type == hclsyntax.TokenIdent {
			isPath = isPath || strings.Contains(word, "file") && tokens[i+1].Type == hclsyntax.TokenOParen
			words = append(words, computed)
		}
		if token.Type != hclsyntax.TokenQuotedLit && token.Type != hclsyntax.TokenStringLit {
			continue
		}
		words = append(words, word)
		isIndex := i >= 2 && tokens[i-2].Type == hclsyntax.TokenOBrack
		if isSecret && !isIndex && !isPath || redact.Variable(keyBefore(tokens[:i]), word) {
			secrets = append(secrets, strings.Fields(word)...)
		}
	}
	return append(secrets, slices.DeleteFunc(redact.Args(words), func(word string) bool { return word == computed })...)
}

// keyBefore returns the name in the `NAME = "` with which tokens end, or "" if they end otherwise.
func keyBefore(tokens hclsyntax.Tokens) string {
	n := len(tokens)
	if n < 3 || tokens[n-2].Type != hclsyntax.TokenEqual && tokens[n-2].Type != hclsyntax.TokenColon {
		return ""
	}
	if tokens[n-3].Type == hclsyntax.TokenCQuote {
		return string(tokens[n-4].Bytes)
	}
	return string(tokens[n-3].Bytes)
}

// constantSecrets returns the secrets that are written in a body.
func (f file) constantSecrets(b body) (secrets []string) {
	for _, e := range b.entries {
		inner, nested := f.innerBody(e)
		switch {
		case e.name == "renew": // which gets no constant secret
		case nested && e.name != "exec":
			secrets = append(secrets, f.constantSecrets(inner)...)
		default:
			secrets = append(secrets, secretsIn(e.name, e.text)...)
		}
	}
	return secrets
}
