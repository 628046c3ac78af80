package cachekey

import (
	"cmp"
	"os"
	"os/user"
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
	// launcher is a word in the scripts by which the cloud's own packages start its program.
	launcher string
	// handsOver reports whether the files or the arguments leave the account to another program.
	handsOver func(vars environ.Vars, texts, args []string) bool
	// handOver says so to a person.
	handOver string
}

// The clouds.
var (
	AWS = Cloud{
		programs: []string{"aws", "aws-iam-authenticator"},
		vars:     []string{"AWS_*", "DEFAULT_ROLE", "KUBERNETES_AWS_AUTHENTICATOR_*"},
		files: []string{"$AWS_CONFIG_FILE", "$AWS_SHARED_CREDENTIALS_FILE", "~/.aws/sso/cache/*", "$AWS_LOGIN_CACHE_DIRECTORY/*",
			"~/.aws/cli/alias", "~/.boto", "$BOTO_CONFIG"},
		defaults: map[string]string{"AWS_CONFIG_FILE": "~/.aws/config", "AWS_SHARED_CREDENTIALS_FILE": "~/.aws/credentials",
			"AWS_LOGIN_CACHE_DIRECTORY": "~/.aws/login/cache"},
		launcher:  "awscli.clidriver",
		handsOver: profileRunsProcess,
		handOver:  "the AWS profile leaves the account to a credential_process",
	}
	Google = Cloud{
		programs: []string{"gcloud", "gke-gcloud-auth-plugin"},
		vars:     []string{"CLOUDSDK_*", "GOOGLE_*", "GCE_*", "GCLOUD_*"},
		files: []string{"$CLOUDSDK_CONFIG/active_config", "$CLOUDSDK_CONFIG/configurations/*",
			"$CLOUDSDK_CONFIG/application_default_credentials.json", "~/.config/gcloud/application_default_credentials.json",
			"$APPDATA/gcloud/active_config", "$APPDATA/gcloud/configurations/*", "$APPDATA/gcloud/application_default_credentials.json"},
		defaults:  map[string]string{"CLOUDSDK_CONFIG": "~/.config/gcloud"},
		launcher:  "gcloud.py",
		handsOver: mentions("credential_source", "credential_file_override", "access_token_file"),
		handOver:  "Google's settings have a credential_source, credential_file_override or access_token_file",
	}
	Azure = Cloud{
		programs:  []string{"az", "kubelogin"},
		vars:      []string{"AZURE*", "AZD_*", "AAD_*", "ARM_*", "MSI_*", "IDENTITY_*", "IMDS_*", "ACTIONS_ID_TOKEN_*", "SYSTEM_*"},
		files:     []string{"$AZURE_CONFIG_DIR/azureProfile.json", "$AZURE_CONFIG_DIR/config", "$AZD_CONFIG_DIR/auth.json"},
		defaults:  map[string]string{"AZURE_CONFIG_DIR": "~/.azure", "AZD_CONFIG_DIR": "~/.azd"},
		launcher:  "azure.cli",
		handsOver: mentions("--oidc-issuer-url"), // the other kubelogin
		handOver:  "kubemint does not know where kubelogin keeps its account with --oidc-issuer-url",
	}
)

func clouds() []Cloud { return []Cloud{AWS, Google, Azure} }

func mentions(signs ...string) func(_ environ.Vars, texts, args []string) bool {
	return func(_ environ.Vars, texts, args []string) bool {
		all := strings.Join(slices.Concat(texts, args), "\n")
		return slices.ContainsFunc(signs, func(sign string) bool { return strings.Contains(all, sign) })
	}
}

// Key returns the key of the files and variables from which c's SDK takes its account.
// args stand for the options that its program would be given.
func (c Cloud) Key(env environ.Environment, d Declared, args ...string) Key {
	key, handsOver := c.inputs(env, args)
	if handsOver {
		return key.With(d.Unknown(env, c.handOver))
	}
	return key
}

// inputs covers c's variables and its files: its own, and those that its variables and args name.
func (c Cloud) inputs(env environ.Environment, args []string) (key Key, handsOver bool) {
	files, texts := c.read(env, args)
	vars := env.Vars.Matching(append([]string{"HOME", "USERPROFILE"}, c.vars...)...)
	return New(vars...).With(files), c.handsOver != nil && c.handsOver(env.Vars, texts, args)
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
	for _, entry := range slices.Concat(env.Vars.Matching(c.vars...), args) {
		name, value, joined := strings.Cut(entry, "=")
		if !joined {
			name, value = "", entry
		}
		if namesOutput(name) {
			continue
		}
		// A word such as "prod" may happen to be a folder's name.
		paths = append(paths, slices.DeleteFunc(meanings(env, value), isFolder)...)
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

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
