package plugin

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubemint/kubemint/internal/digest"
	"github.com/kubemint/kubemint/internal/safefile"
	"github.com/kubemint/kubemint/internal/source"
	"github.com/kubemint/kubemint/internal/spec"
)

// volatile names the variables that differ between one client and the next and
// say nothing about who the user is. A trailing * matches any ending.
var volatile = []string{
	"_", "SHLVL", "PWD", "OLDPWD", "TERM", "COLORTERM", "COLUMNS", "LINES",
	"KUBERNETES_EXEC_INFO", "KUBEMINT_LOG", "KUBEMINT_STORE", "KUBEMINT_CACHE_DIR", "KUBEMINT_FORWARD_*", callersVar,
	"TF_LOG*", "TF_PLUGIN_MAGIC_COOKIE", "TF_TEMP_LOG_PATH",
	"PLUGIN_CLIENT_CERT", "PLUGIN_MIN_PORT", "PLUGIN_MAX_PORT", "PLUGIN_PROTOCOL_VERSIONS", "PLUGIN_UNIX_SOCKET_DIR",
}

// A cli is a program known to take its account from certain places only.
type cli struct {
	names []string
	vars  []string
	// files are patterns; $NAME is a variable, or its entry in defaults.
	files    []string
	defaults map[string]string
	// opaque is text in an argument or a file which shows that the account
	// comes from somewhere else after all.
	opaque []string
}

var knownCLIs = []cli{{
	names: []string{"aws", "aws-iam-authenticator"},
	vars:  []string{"AWS_*"},
	files: []string{"$AWS_CONFIG_FILE", "$AWS_SHARED_CREDENTIALS_FILE",
		"~/.aws/sso/cache/*", "~/.aws/login/cache/*", "~/.aws/cli/alias", "~/.boto", "$BOTO_CONFIG"},
	defaults: map[string]string{"AWS_CONFIG_FILE": "~/.aws/config", "AWS_SHARED_CREDENTIALS_FILE": "~/.aws/credentials"},
	opaque:   []string{"credential_process"},
}, {
	names: []string{"gcloud", "gke-gcloud-auth-plugin"},
	vars:  []string{"CLOUDSDK_*", "GOOGLE_*", "GCE_*", "GCLOUD_*"},
	files: []string{"$CLOUDSDK_CONFIG/active_config", "$CLOUDSDK_CONFIG/configurations/*",
		"$CLOUDSDK_CONFIG/application_default_credentials.json", "~/.config/gcloud/application_default_credentials.json",
		"$APPDATA/gcloud/active_config", "$APPDATA/gcloud/configurations/*", "$APPDATA/gcloud/application_default_credentials.json"},
	defaults: map[string]string{"CLOUDSDK_CONFIG": "~/.config/gcloud"},
	opaque:   []string{"credential_source", "credential_file_override", "access_token_file"},
}, {
	names: []string{"az", "kubelogin"},
	vars:  []string{"AZURE*", "AZD_*", "AAD_*", "ARM_*", "MSI_*", "IDENTITY_*", "IMDS_*", "ACTIONS_ID_TOKEN_*", "SYSTEM_*"},
	files: []string{"$AZURE_CONFIG_DIR/azureProfile.json", "$AZURE_CONFIG_DIR/config",
		"$AZD_CONFIG_DIR/auth.json", "$KUBECACHEDIR/auth.json", "~/.kube/cache/kubelogin/auth.json"},
	defaults: map[string]string{"AZURE_CONFIG_DIR": "~/.azure", "AZD_CONFIG_DIR": "~/.azd"},
	opaque:   []string{"--oidc-issuer-url"}, // the other kubelogin
}}

// key covers all that can change which account the plugin speaks for.
func (p *plugin) key() string {
	parts := []string{"exec", p.path, stamp(p.path), spec.JSON(p.Args), spec.JSON(p.Env), source.ClusterKey(p.in.Cluster)}
	own := []string{} // a known CLI's variables, if they are all that counts
	if i := slices.IndexFunc(knownCLIs, func(c cli) bool { return slices.Contains(c.names, p.name()) }); i >= 0 && !p.isWrapper() {
		files := knownCLIs[i].contents(p.in.Place, p.Args)
		parts = append(parts, files...)
		if !knownCLIs[i].isOpaque(slices.Concat(files, p.Args)) {
			own = append([]string{"HOME", "USERPROFILE"}, knownCLIs[i].vars...)
		}
	}
	if len(own) > 0 {
		return digest.Of(append(parts, variables(p.in.Place.Env, own, true)...)...)
	}
	return digest.Of(append(append(parts, p.in.Place.Root), variables(p.in.Place.Env, volatile, false)...)...)
}

// isWrapper reports a shell script that merely bears a known name. It could
// pick the account from any variable.
func (p *plugin) isWrapper() bool {
	f, err := os.Open(p.path)
	if err != nil {
		return true
	}
	defer f.Close()
	head := make([]byte, 64)
	n, _ := f.Read(head)
	line, _, _ := strings.Cut(string(head[:n]), "\n")
	return strings.HasPrefix(line, "#!") && strings.Contains(line, "sh")
}

// stamp changes when the program is edited or a link leads elsewhere.
func stamp(path string) string {
	target, _ := filepath.EvalSymlinks(path)
	info, err := os.Stat(path)
	if err != nil {
		return ""
	}
	return fmt.Sprint(target, " ", info.Size(), " ", info.ModTime().UnixNano())
}

// contents returns the name and content of each file that c may read: its own,
// and those that its variables and arguments name.
func (c cli) contents(place spec.Place, args []string) []string {
	var paths, contents []string
	for _, pattern := range c.files {
		pattern = place.Abs(os.Expand(pattern, func(name string) string {
			if value := place.Env.Get(name); value != "" {
				return value
			}
			if value, ok := c.defaults[name]; ok {
				return value
			}
			return "unset-" + name
		}))
		// Not filepath.Glob, which would read a bracket in the folder's name as a pattern.
		dir, all := strings.CutSuffix(pattern, "*")
		if !all {
			paths = append(paths, pattern)
			continue
		}
		files, _ := os.ReadDir(dir)
		for _, file := range files {
			paths = append(paths, filepath.Join(dir, file.Name()))
		}
	}
	for _, entry := range slices.Concat(variables(place.Env, c.vars, true), args) {
		if _, value, ok := strings.Cut(entry, "="); ok {
			entry = value
		}
		paths = append(paths, place.Abs(entry), filepath.Join(place.Abs(entry), "auth.json"))
	}
	for _, path := range paths {
		if data, err := safefile.Read(path); err == nil {
			contents = append(contents, path, string(data))
		}
	}
	return contents
}

func (c cli) isOpaque(texts []string) bool {
	return slices.ContainsFunc(texts, func(text string) bool {
		return slices.ContainsFunc(c.opaque, func(sign string) bool { return strings.Contains(text, sign) })
	})
}

// variables returns, sorted, the entries whose names match patterns, or the others.
func variables(env spec.Env, patterns []string, matching bool) []string {
	chosen := map[string]string{}
	for _, entry := range env {
		name, _, _ := strings.Cut(entry, "=")
		matches := slices.ContainsFunc(patterns, func(pattern string) bool {
			prefix, open := strings.CutSuffix(pattern, "*")
			return name == pattern || open && strings.HasPrefix(name, prefix)
		})
		if matches == matching {
			chosen[name] = entry
		}
	}
	return slices.Sorted(maps.Values(chosen))
}
