package cachekey

import (
	"cmp"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubemint/kubemint/internal/base/environ"
)

// A Cloud is an SDK, and the programs built on it, known to take its account
// from certain places only.
type Cloud struct {
	programs []string
	vars     []string
	// files are patterns; $NAME is a variable, or its entry in defaults. A final * is every file in a folder.
	files    []string
	defaults map[string]string
	// opaque is text in an argument or a file which shows that the account
	// comes from somewhere else after all.
	opaque []string
}

// The clouds.
var (
	AWS = Cloud{
		programs: []string{"aws", "aws-iam-authenticator"},
		vars:     []string{"AWS_*"},
		files: []string{"$AWS_CONFIG_FILE", "$AWS_SHARED_CREDENTIALS_FILE", "~/.aws/sso/cache/*", "$AWS_LOGIN_CACHE_DIRECTORY/*",
			"~/.aws/cli/alias", "~/.boto", "$BOTO_CONFIG"},
		defaults: map[string]string{"AWS_CONFIG_FILE": "~/.aws/config", "AWS_SHARED_CREDENTIALS_FILE": "~/.aws/credentials",
			"AWS_LOGIN_CACHE_DIRECTORY": "~/.aws/login/cache"},
		opaque: []string{"credential_process"},
	}
	Google = Cloud{
		programs: []string{"gcloud", "gke-gcloud-auth-plugin"},
		vars:     []string{"CLOUDSDK_*", "GOOGLE_*", "GCE_*", "GCLOUD_*"},
		files: []string{"$CLOUDSDK_CONFIG/active_config", "$CLOUDSDK_CONFIG/configurations/*",
			"$CLOUDSDK_CONFIG/application_default_credentials.json", "~/.config/gcloud/application_default_credentials.json",
			"$APPDATA/gcloud/active_config", "$APPDATA/gcloud/configurations/*", "$APPDATA/gcloud/application_default_credentials.json"},
		defaults: map[string]string{"CLOUDSDK_CONFIG": "~/.config/gcloud"},
		opaque:   []string{"credential_source", "credential_file_override", "access_token_file"},
	}
	Azure = Cloud{
		programs: []string{"az", "kubelogin"},
		vars:     []string{"AZURE*", "AZD_*", "AAD_*", "ARM_*", "MSI_*", "IDENTITY_*", "IMDS_*", "ACTIONS_ID_TOKEN_*", "SYSTEM_*"},
		files: []string{"$AZURE_CONFIG_DIR/azureProfile.json", "$AZURE_CONFIG_DIR/config",
			"$AZD_CONFIG_DIR/auth.json", "$KUBECACHEDIR/auth.json", "~/.kube/cache/kubelogin/auth.json"},
		defaults: map[string]string{"AZURE_CONFIG_DIR": "~/.azure", "AZD_CONFIG_DIR": "~/.azd"},
		opaque:   []string{"--oidc-issuer-url"}, // the other kubelogin
	}
)

func clouds() []Cloud { return []Cloud{AWS, Google, Azure} }

// Key returns the key of the files and variables from which c's SDK takes its account.
func (c Cloud) Key(env environ.Environment) Key {
	key, opaque := c.inputs(env, nil)
	if opaque {
		return key.With(Everything(env))
	}
	return key
}

// Variables returns, sorted, the entries that c reads.
func (c Cloud) Variables(vars environ.Vars) []string {
	return matching(vars, append([]string{"HOME", "USERPROFILE"}, c.vars...))
}

// Texts returns the content of the files that Key covers.
func (c Cloud) Texts(env environ.Environment) []string {
	_, texts := c.read(env, nil)
	return texts
}

// inputs covers c's variables and its files: its own, and those that its variables and args name.
// If opaque is set, something else decides the account too.
func (c Cloud) inputs(env environ.Environment, args []string) (key Key, opaque bool) {
	files, texts := c.read(env, args)
	return New(c.Variables(env.Vars)...).With(files), slices.ContainsFunc(append(texts, args...), c.isOpaque)
}

func (c Cloud) read(env environ.Environment, args []string) (key Key, texts []string) {
	for _, path := range c.paths(env, args) {
		// Not filepath.Glob, which would read a bracket in the folder's name as a pattern.
		if dir, all := strings.CutSuffix(path, "*"); all {
			folder, found := Folder(dir)
			key, texts = key.With(folder), append(texts, found...)
			continue
		}
		file, text := File(path)
		key, texts = key.With(file), append(texts, text)
		for _, path := range TokenFilesIn(text) {
			token, _ := File(env.Abs(path))
			key = key.With(token)
		}
	}
	return key, texts
}

func (c Cloud) paths(env environ.Environment, args []string) (paths []string) {
	env = withHome(env)
	for _, pattern := range c.files {
		unset := false
		pattern = os.Expand(pattern, func(name string) string {
			value := cmp.Or(env.Vars.Get(name), c.defaults[name])
			unset = value == ""
			return value
		})
		if !unset {
			paths = append(paths, meanings(env, pattern)...)
		}
	}
	for _, entry := range slices.Concat(matching(env.Vars, c.vars), args) {
		name, value, joined := strings.Cut(entry, "=")
		if !joined {
			name, value = "", entry
		}
		if namesOutput(name) {
			continue
		}
		for _, path := range meanings(env, value) {
			// A word such as "prod" may happen to be a folder's name. Of a folder, only kubelogin's record counts.
			if info, err := os.Stat(path); err == nil && info.IsDir() {
				path = filepath.Join(path, "auth.json")
			}
			paths = append(paths, path)
		}
	}
	return paths
}

// withHome finds the home folder as the clouds' programs do where no variable names it.
func withHome(env environ.Environment) environ.Environment {
	if env.Home() != "" {
		return env
	}
	me, err := user.Current()
	if err == nil {
		env.Vars = append(slices.Clone(env.Vars), "HOME="+me.HomeDir, "USERPROFILE="+me.HomeDir)
	}
	return env
}

func (c Cloud) isOpaque(text string) bool {
	return slices.ContainsFunc(c.opaque, func(sign string) bool { return strings.Contains(text, sign) })
}

// TokenFilesIn returns the web identity token files that any profile in an AWS shared file names.
func TokenFilesIn(text string) (paths []string) {
	for line := range strings.Lines(text) {
		name, value, _ := strings.Cut(line, "=")
		if strings.EqualFold(strings.TrimSpace(name), "web_identity_token_file") {
			value, _, _ = strings.Cut(value, " #")
			value, _, _ = strings.Cut(value, " ;")
			paths = append(paths, strings.Trim(strings.TrimSpace(value), `"'`))
		}
	}
	return paths
}
