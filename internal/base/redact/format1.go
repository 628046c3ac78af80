package redact

import (
	"slices"
	"strings"
)

// This file is the guess that recipes of format 1 were written with. Kubeconfig paths and
// tunnel ports derive from it, and Terraform's state holds those, so it must not change.

var (
	// Names that suggest a secret, and endings that only point at one.
	secretName = pattern(`(?i)secret|token|passw|passphrase|credential|private|key|jwt|bearer|assertion|cookie` +
		`|(^|[-_])(auth|authorization|pass|pwd|pat|pin)$`)
	pointerName = pattern(`(?i)[-_](file|path|dir|url|env|type|storage)$`)
	secretValue = pattern(`://[^/@\s]*:[^/@\s]*@|PRIVATE KEY-----|eyJ[\w-]{8,}\.eyJ|(?i:bearer)\s+\S{8}` +
		`|^(?i:[\w-]*(authorization|token|key|secret|cookie)):\s*\S`)
)

// LooksSecret guesses whether an option, a field or a variable is a secret as a whole.
func LooksSecret(name, value string) bool {
	return secretName().MatchString(name) && !pointerName().MatchString(name) || secretValue().MatchString(value)
}

// ArgsFormat1 returns the whole words and option values in a command line that look secret.
func ArgsFormat1(args []string) []string {
	// By word too, since one argument may be a whole script.
	return append(secretWords(args), secretWords(strings.Fields(strings.Join(args, " ")))...)
}

// MaskFormat1 returns args with those values blanked out.
func MaskFormat1(args []string) []string {
	masked := slices.Clone(args)
	for _, secret := range longestFirst(ArgsFormat1(args)) {
		for i := range masked {
			masked[i] = strings.ReplaceAll(masked[i], secret, Mark)
		}
	}
	return masked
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
