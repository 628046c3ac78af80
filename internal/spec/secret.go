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
	secretValue = regexp.MustCompile(`://[^/@\s]*:[^/@\s]*@|PRIVATE KEY-----|eyJ[\w-]{8,}\.eyJ`)
)

// LooksSecret guesses whether a plugin's variable or option holds a secret.
func LooksSecret(name, value string) bool {
	return secretName.MatchString(name) && !pointerName.MatchString(name) || secretValue.MatchString(value)
}

// SecretArgs returns the values in a command line that look secret.
func SecretArgs(args []string) []string {
	var secrets []string
	for i, arg := range args {
		name, value, joined := strings.Cut(arg, "=")
		switch {
		case joined && LooksSecret(name, value):
			secrets = append(secrets, value)
		case LooksSecret("", arg):
			secrets = append(secrets, arg)
		case i > 0 && isOption(args[i-1]) && !isOption(arg) && LooksSecret(args[i-1], ""):
			secrets = append(secrets, arg)
		}
	}
	return slices.DeleteFunc(secrets, func(s string) bool { return s == "" })
}

func isOption(arg string) bool { return strings.HasPrefix(arg, "-") && !strings.Contains(arg, "=") }
