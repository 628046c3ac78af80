package spec

import (
	"regexp"
	"slices"
	"strings"
)

var (
	// Names that suggest a secret, and endings that only point at one.
	secretName  = regexp.MustCompile(`(?i)secret|token|passw|passphrase|credential|private|key|jwt|bearer|assertion|cookie|(^|[-_])(auth|authorization|pass|pwd|pat|pin)$`)
	pointerName = regexp.MustCompile(`(?i)[-_](file|path|dir|url|env|type|storage)$`)
	secretValue = regexp.MustCompile(`://[^/@\s]*:[^/@\s]*@|PRIVATE KEY-----|eyJ[\w-]{8,}\.eyJ|(?i:bearer)\s+\S{8}|^(?i:[\w-]*(authorization|token|key|secret|cookie)):\s*\S`)
)

// LooksSecret guesses whether a plugin's variable or option holds a secret.
func LooksSecret(name, value string) bool {
	return secretName.MatchString(name) && !pointerName.MatchString(name) || secretValue.MatchString(value)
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

// Redact blanks out secrets in text.
func Redact(text string, secrets []string) string {
	// Longest first, in case one contains another.
	for _, secret := range slices.SortedFunc(slices.Values(secrets), func(a, b string) int { return len(b) - len(a) }) {
		text = strings.ReplaceAll(text, secret, "[redacted]")
	}
	return text
}
