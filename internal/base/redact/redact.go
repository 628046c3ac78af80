// Package redact guesses which text is secret, and blanks it out.
package redact

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Mark stands where a secret was.
const Mark = "[redacted]"

// Shorter values, such as "true", would blank out ordinary words.
const minSecret = 6

var (
	// The credentials that debug output and error pages tend to hold.
	tokenShape = pattern(`eyJ[\w-]+\.[\w-]+\.[\w-]*|k8s-aws-v1\.[\w-]+|ya29\.[\w.-]+|hv[sb]\.[\w-]{20,}` +
		`|(?i:bearer|authorization\W{1,4}basic) [\w.~+/=-]{12,}|"(?:\w*[tT]oken|clientKeyData)" *: *"[^"]*"?`)
	plainName = pattern(`(?i)(^|_)(profile|region|home|dir|file|path)$`)
	jsonField = pattern(`"([-\w]+)" *: *"([^"]+)`)
	// A line that is a header or a setting.
	settingLine = pattern(`^[<>*]? *([-\w]+) *[:=] +(\S+(?: \S+)?)$`)
	// A login as curl, wget and HTTPie take it.
	loginOption = pattern(`(?:^|\s)(?:-[a-zA-Z]*[uU] *|-a +|--(?:proxy-)?user[ =]+)["']?[^\s:]*:([^\s"']+)`)
)

// pattern compiles on first use, since every call pays for start-up.
func pattern(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}

// Args returns the values in a command line that look secret, also inside a form, a URL or JSON.
func Args(args []string) []string {
	return append(ArgsFormat1(args), embedded(strings.Join(args, " "))...)
}

// Variable reports whether a variable holds something that looks secret.
func Variable(name, value string) bool {
	return LooksSecret(name, value) || len(embedded(value)) > 0
}

// PlainVariable reports whether a variable's name shows that it holds no secret.
func PlainVariable(name string) bool { return plainName().MatchString(name) }

// Variables returns the secret-looking words in a list of NAME=value.
func Variables(entries []string) (secrets []string) {
	for _, entry := range entries {
		name, value, _ := strings.Cut(entry, "=")
		if LooksSecret(name, value) {
			secrets = append(secrets, strings.Fields(value)...)
		}
		secrets = append(secrets, embedded(value)...)
	}
	return secrets
}

// Line returns the values that look secret in a line of another program's debug output.
func Line(line string) []string {
	return append(Args(strings.Fields(line)), namedValues(settingLine(), line)...)
}

func embedded(text string) []string {
	secrets := namedValues(jsonField(), text)
	for _, login := range loginOption().FindAllStringSubmatch(text, -1) {
		// Kubernetes' own user names have a colon too.
		if !strings.Contains(login[0], "system:") {
			secrets = append(secrets, login[1])
		}
	}
	for field := range strings.FieldsFuncSeq(text, func(r rune) bool { return strings.ContainsRune("&?,; \t\n\"'", r) }) {
		// An option's value may be a pair itself: --param=client_secret=X.
		for range 2 {
			name, value, _ := strings.Cut(field, "=")
			if value != "" && LooksSecret(name, "") {
				secrets = append(secrets, value)
			}
			field = value
		}
	}
	return secrets
}

func namedValues(pair *regexp.Regexp, text string) (secrets []string) {
	for _, found := range pair.FindAllStringSubmatch(text, -1) {
		if LooksSecret(found[1], found[2]) {
			secrets = append(secrets, found[2])
		}
	}
	return secrets
}

// Scrub makes another program's words fit to repeat: it blanks out the given
// secrets, and whatever has the shape of a token.
func Scrub(text string, secrets ...string) string {
	var pairs []string
	for _, secret := range longestFirst(secrets) {
		if len(secret) >= minSecret {
			pairs = append(pairs, secret, Mark)
		}
	}
	// One pass for all of them: a line may hold tens of thousands.
	text = strings.NewReplacer(pairs...).Replace(text)
	return tokenShape().ReplaceAllString(text, Mark)
}

// longestFirst is the order to replace in, since one secret may contain another.
func longestFirst(secrets []string) []string {
	return slices.SortedFunc(slices.Values(secrets), func(a, b string) int { return len(b) - len(a) })
}
