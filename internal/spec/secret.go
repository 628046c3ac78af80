package spec

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

var (
	// Names that suggest a secret, and endings that only point at one.
	secretName  = pattern(`(?i)secret|token|passw|passphrase|credential|private|key|jwt|bearer|assertion|cookie|(^|[-_])(auth|authorization|pass|pwd|pat|pin)$`)
	pointerName = pattern(`(?i)[-_](file|path|dir|url|env|type|storage)$`)
	secretValue = pattern(`://[^/@\s]*:[^/@\s]*@|PRIVATE KEY-----|eyJ[\w-]{8,}\.eyJ|(?i:bearer)\s+\S{8}|^(?i:[\w-]*(authorization|token|key|secret|cookie)):\s*\S`)
	// The credentials that debug output and error pages tend to hold.
	tokenShape = pattern(`eyJ[\w-]+\.[\w-]+\.[\w-]*|k8s-aws-v1\.[\w-]+|ya29\.[\w.-]+|hv[sb]\.[\w-]{20,}|(?i:bearer|authorization\W{1,4}basic) [\w.~+/=-]{12,}|"(?:\w*[tT]oken|clientKeyData)" *: *"[^"]*"?`)
	// A JSON field, or a line that is a header or a setting.
	namedValue = pattern(`"([-\w]+)" *: *"([^"]+)|^[<>*]? *([-\w]+) *[:=] +(\S+(?: \S+)?)$`)
)

// Shorter values, such as "true", would blank out ordinary words.
const minSecret = 6

// pattern compiles on first use, since every call pays for start-up.
func pattern(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}

// LooksSecret guesses whether a plugin's variable or option holds a secret.
func LooksSecret(name, value string) bool {
	return secretName().MatchString(name) && !pointerName().MatchString(name) || secretValue().MatchString(value)
}

// SecretArgs returns the values in a command line that look secret.
func SecretArgs(args []string) []string {
	// By word too, since one argument may be a whole script.
	return append(secretWords(args), secretWords(strings.Fields(strings.Join(args, " ")))...)
}

func secretWords(words []string) []string {
	var secrets []string
	afterSecretOption := false
	for _, word := range words {
		name, value, joined := strings.Cut(word, "=")
		switch {
		case afterSecretOption && !strings.HasPrefix(word, "--"), LooksSecret("", word):
			secrets = append(secrets, word)
		case joined && LooksSecret(name, value):
			secrets = append(secrets, value)
		}
		afterSecretOption = !joined && strings.HasPrefix(word, "-") && LooksSecret(word, "")
	}
	return slices.DeleteFunc(secrets, func(s string) bool { return s == "" })
}

// SecretsIn returns the values that look secret in a line of another program's debug output.
func SecretsIn(line string) []string {
	secrets := SecretArgs(strings.Fields(line))
	for _, found := range namedValue().FindAllStringSubmatch(line, -1) {
		if value := found[2] + found[4]; LooksSecret(found[1]+found[3], value) {
			secrets = append(secrets, value)
		}
	}
	return secrets
}

// redact blanks out secrets in text.
func redact(text string, secrets []string) string {
	// Longest first, in case one contains another.
	for _, secret := range slices.SortedFunc(slices.Values(secrets), func(a, b string) int { return len(b) - len(a) }) {
		text = strings.ReplaceAll(text, secret, "[redacted]")
	}
	return text
}

// Scrub makes another program's words fit to repeat: it blanks out the given
// secrets, and whatever has the shape of a token.
func Scrub(text string, secrets ...string) string {
	secrets = slices.DeleteFunc(slices.Clone(secrets), func(s string) bool { return len(s) < minSecret })
	return tokenShape().ReplaceAllString(redact(text, secrets), "[redacted]")
}

// Secrets returns the words of e's values that look secret.
func (e Env) Secrets() (secrets []string) {
	for _, entry := range e {
		if name, value, _ := strings.Cut(entry, "="); LooksSecret(name, value) {
			secrets = append(secrets, strings.Fields(value)...)
		}
	}
	return secrets
}
