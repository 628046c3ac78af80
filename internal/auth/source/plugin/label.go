package plugin

import (
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/redact"
)

// label tells one plugin's cache entries apart. It is stored unencrypted, so it takes only what is plainly a name.
func (p *plugin) label() string {
	words := []string{"plugin", p.name()}
	mark, _ := url.ParseQuery(p.in.Env.Vars.Get(environ.WrappedVar))
	if mark.Has("user") {
		words = append(words, "of user", mark.Get("user"))
	} else {
		words = append(words, namesIn(p.Args)...)
	}
	for _, name := range []string{"AWS_PROFILE", "CLOUDSDK_ACTIVE_CONFIG_NAME", "CLOUDSDK_CORE_ACCOUNT", "AZURE_CONFIG_DIR"} {
		value := p.in.Env.Vars.Get(name)
		if value != "" {
			words = append(words, name+"="+value)
		}
	}
	return strings.Join(words, " ")
}

// namesIn returns the short lower-case words that lead args, and the options that are known to name an account or a cluster.
func namesIn(args []string) (names []string) {
	naming := []string{
		"--cluster", "--cluster-name", "--cluster-id", "-i", "--profile", "--role", "--role-arn", "--region", "--context", "--account",
		"--project", "--user", "--username", "--login", "--tenant-id", "--client-id", "--oidc-client-id", "--oidc-issuer-url",
	}
	plainWord := regexp.MustCompile(`^[a-z][-a-z0-9]*$`)
	secrets := redact.Args(args)
	leading := true
	for i := 0; i < len(args); i++ {
		option, value, joined := strings.Cut(args[i], "=")
		named := slices.Contains(naming, option)
		if named && !joined && i+1 < len(args) {
			i++
			value = args[i]
		}
		leading = leading && (named || len(args[i]) <= 16 && plainWord.MatchString(args[i]))
		switch {
		case slices.ContainsFunc(secrets, func(secret string) bool { return strings.Contains(args[i], secret) }):
			continue
		case named:
			names = append(names, option+"="+value)
		case leading:
			names = append(names, args[i])
		}
	}
	return names
}
