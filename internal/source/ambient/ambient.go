// Package ambient lists what, besides the spec, decides whose account a plugin
// or a cloud's SDK uses: variables and files. Cache keys are made of it.
package ambient

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/kubemint/kubemint/internal/safefile"
	"github.com/kubemint/kubemint/internal/spec"
)

// volatile names the variables that differ between one client and the next and
// say nothing about who the user is. A trailing * matches any ending.
var volatile = []string{
	"_", "SHLVL", "PWD", "OLDPWD", "TERM", "COLORTERM", "COLUMNS", "LINES",
	"KUBERNETES_EXEC_INFO", "KUBEMINT_LOG", "KUBEMINT_STORE", "KUBEMINT_CACHE_DIR", "KUBEMINT_FORWARD_*", "KUBEMINT_CALLERS",
	"TF_LOG*", "TF_PLUGIN_MAGIC_COOKIE", "TF_TEMP_LOG_PATH",
	"PLUGIN_CLIENT_CERT", "PLUGIN_MIN_PORT", "PLUGIN_MAX_PORT", "PLUGIN_PROTOCOL_VERSIONS", "PLUGIN_UNIX_SOCKET_DIR",
}

// A Cloud is an SDK, and the programs built on it, known to take its account
// from certain places only.
type Cloud struct {
	names []string
	vars  []string
	// files are patterns; $NAME is a variable, or its entry in defaults.
	files    []string
	defaults map[string]string
	// opaque is text in an argument or a file which shows that the account
	// comes from somewhere else after all.
	opaque []string
}

// The clouds.
var (
	AWS = Cloud{
		names: []string{"aws", "aws-iam-authenticator"},
		vars:  []string{"AWS_*"},
		files: []string{"$AWS_CONFIG_FILE", "$AWS_SHARED_CREDENTIALS_FILE",
			"~/.aws/sso/cache/*", "~/.aws/login/cache/*", "~/.aws/cli/alias", "~/.boto", "$BOTO_CONFIG"},
		defaults: map[string]string{"AWS_CONFIG_FILE": "~/.aws/config", "AWS_SHARED_CREDENTIALS_FILE": "~/.aws/credentials"},
		opaque:   []string{"credential_process"},
	}
	Google = Cloud{
		names: []string{"gcloud", "gke-gcloud-auth-plugin"},
		vars:  []string{"CLOUDSDK_*", "GOOGLE_*", "GCE_*", "GCLOUD_*"},
		files: []string{"$CLOUDSDK_CONFIG/active_config", "$CLOUDSDK_CONFIG/configurations/*",
			"$CLOUDSDK_CONFIG/application_default_credentials.json", "~/.config/gcloud/application_default_credentials.json",
			"$APPDATA/gcloud/active_config", "$APPDATA/gcloud/configurations/*", "$APPDATA/gcloud/application_default_credentials.json"},
		defaults: map[string]string{"CLOUDSDK_CONFIG": "~/.config/gcloud"},
		opaque:   []string{"credential_source", "credential_file_override", "access_token_file"},
	}
	Azure = Cloud{
		names: []string{"az", "kubelogin"},
		vars:  []string{"AZURE*", "AZD_*", "AAD_*", "ARM_*", "MSI_*", "IDENTITY_*", "IMDS_*", "ACTIONS_ID_TOKEN_*", "SYSTEM_*"},
		files: []string{"$AZURE_CONFIG_DIR/azureProfile.json", "$AZURE_CONFIG_DIR/config",
			"$AZD_CONFIG_DIR/auth.json", "$KUBECACHEDIR/auth.json", "~/.kube/cache/kubelogin/auth.json"},
		defaults: map[string]string{"AZURE_CONFIG_DIR": "~/.azure", "AZD_CONFIG_DIR": "~/.azd"},
		opaque:   []string{"--oidc-issuer-url"}, // the other kubelogin
	}
)

// ErrOtherEnv says that a source cannot run in this process: its SDK reads the
// process's own variables, and those differ from the ones it was given.
var ErrOtherEnv = errors.New("the cloud's variables differ from this process's")

// ForProgram returns the cloud that a program belongs to.
func ForProgram(name string) (Cloud, bool) {
	for _, c := range []Cloud{AWS, Google, Azure} {
		if slices.Contains(c.names, name) {
			return c, true
		}
	}
	return Cloud{}, false
}

// Everything returns the inputs of a program that could take its account from anywhere.
func Everything(place spec.Place) []string {
	return append([]string{place.Root}, variables(place.Env, volatile, false)...)
}

// Inputs returns the files and variables from which c takes its account.
func (c Cloud) Inputs(place spec.Place, args []string) []string {
	files := c.contents(place, args)
	if c.isOpaque(slices.Concat(files, args)) {
		return append(files, Everything(place)...)
	}
	return append(files, c.own(place.Env)...)
}

// InProcess returns ErrOtherEnv unless the SDK, run here, would see place's variables.
func (c Cloud) InProcess(place spec.Place) error {
	if !slices.Equal(c.own(place.Env), c.own(os.Environ())) {
		return ErrOtherEnv
	}
	return nil
}

var inRoot sync.Mutex

// Enter makes place's root the current folder until leave is called. An SDK
// starts relative paths there, and the cache key was made from the root's files.
func Enter(place spec.Place) (leave func()) {
	inRoot.Lock()
	before, err := os.Getwd()
	moved := before != place.Root && os.Chdir(place.Root) == nil
	return func() {
		if moved && err == nil {
			_ = os.Chdir(before)
		}
		inRoot.Unlock()
	}
}

func (c Cloud) own(env spec.Env) []string {
	return variables(env, append([]string{"HOME", "USERPROFILE"}, c.vars...), true)
}

// contents returns the name and content of each file that c may read: its own,
// and those that its variables and arguments name.
func (c Cloud) contents(place spec.Place, args []string) []string {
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
		name, value, ok := strings.Cut(entry, "=")
		if strings.HasSuffix(name, "_CA_BUNDLE") {
			continue // large, and it names no account
		}
		if ok {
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

func (c Cloud) isOpaque(texts []string) bool {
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
