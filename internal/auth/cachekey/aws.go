package cachekey

import (
	"slices"
	"strings"

	"github.com/kubemint/kubemint/internal/base/environ"
)

// An awsSetting is one line of an AWS config or credentials file.
type awsSetting struct{ profile, name, value string }

func awsSettings(text string) (settings []awsSetting) {
	var profile string
	for line := range strings.Lines(text) {
		line, _, _ = strings.Cut(line, " #")
		line, _, _ = strings.Cut(line, " ;")
		if section, ok := strings.CutPrefix(strings.TrimSpace(strings.TrimPrefix(line, "\ufeff")), "["); ok {
			section, _, _ = strings.Cut(section, "]")
			profile = unquote(strings.TrimPrefix(strings.Join(strings.Fields(section), " "), "profile "))
		} else if i := strings.IndexAny(line, "=:"); i > 0 {
			settings = append(settings, awsSetting{profile, strings.ToLower(unquote(line[:i])), unquote(line[i+1:])})
		}
	}
	return settings
}

func unquote(text string) string { return strings.Trim(strings.TrimSpace(text), `"'`) }

// TokenFilesIn returns the web identity token files that any profile in an AWS shared file names.
func TokenFilesIn(text string) (paths []string) {
	for _, s := range awsSettings(text) {
		if s.name == "web_identity_token_file" {
			paths = append(paths, s.value)
		}
	}
	return paths
}

// profileRunsProcess reports whether a profile that may be in use, or one that it starts from, has a credential_process.
func profileRunsProcess(vars environ.Vars, texts, args []string) bool {
	// Any word counts as a profile, since the CLI takes --profile in several spellings.
	words := strings.Split(strings.ReplaceAll(strings.Join(args, "\n"), "=", "\n"), "\n")
	used := slices.Concat(args, words, []string{vars.Get("AWS_PROFILE"), vars.Get("AWS_DEFAULT_PROFILE")})
	if i := slices.Index(words, "--profile"); vars.Get("AWS_PROFILE") == "" && (i < 0 || i == len(words)-1 || words[i+1] == "") {
		used = append(used, "default")
	}
	settings := awsSettings(strings.Join(texts, "\n"))
	for i := 0; i < len(used); i++ {
		for _, s := range settings {
			switch {
			case s.profile != used[i]:
			case s.name == "credential_process":
				return true
			case s.name == "source_profile" && !slices.Contains(used, s.value):
				used = append(used, s.value)
			}
		}
	}
	return false
}
