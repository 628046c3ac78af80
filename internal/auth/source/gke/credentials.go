package gke

import (
	"encoding/json"
	"os"
	"os/user"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/oauth2/google"

	"github.com/kubemint/kubemint/internal/auth/source"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/spec"
)

const (
	impersonateVar = "GOOGLE_IMPERSONATE_SERVICE_ACCOUNT"
	accessTokenVar = "GOOGLE_OAUTH_ACCESS_TOKEN"
)

// credentialsVariables are in the google provider's order.
func credentialsVariables() []string {
	return []string{"GOOGLE_CREDENTIALS", "GOOGLE_CLOUD_KEYFILE_JSON", "GCLOUD_KEYFILE_JSON"}
}

// ProviderVariables are those that Terraform's google provider and this source read, and Google's own programs do not.
func ProviderVariables() []string {
	return append(credentialsVariables(), impersonateVar, accessTokenVar)
}

// findCredentials looks where the google provider does: at the key, then at its variables, and then for the default credentials.
func (a *account) findCredentials(in source.Input) error {
	s := in.Spec
	if !s.Has(credentialsKey) {
		a.accessToken = strings.TrimSpace(in.Env.Vars.Get(accessTokenVar))
		i := slices.IndexFunc(credentialsVariables(), func(name string) bool { return in.Env.Vars.Get(name) != "" })
		switch {
		case a.accessToken != "":
			return nil
		case i < 0:
			a.file = defaultFile(in.Env)
			return nil
		}
		s = spec.Spec{credentialsKey.Name + spec.EnvSuffix: credentialsVariables()[i]}
	}
	value, err := in.Env.Read(s, credentialsKey)
	switch {
	case err != nil:
		return err
	case describe(value).Type != "":
		a.text = value
	case isFile(in.Env.Abs(value)):
		a.file = in.Env.Abs(value)
	case s[credentialsKey.Name+spec.EnvSuffix] != "":
		return diagnose.Usage("%s holds neither the JSON of Google credentials nor the path of a file", s[credentialsKey.Name+spec.EnvSuffix])
	default:
		return diagnose.Usage("{credentials} is neither the JSON of Google credentials nor the path of a file")
	}
	return nil
}

// defaultFile finds the application default credentials. The library would look at this process's variables.
func defaultFile(env environ.Environment) string {
	if file := env.Vars.Get("GOOGLE_APPLICATION_CREDENTIALS"); file != "" {
		return env.Abs(file)
	}
	file := filepath.Join(GcloudDir(env), "application_default_credentials.json")
	if !isFile(file) {
		return ""
	}
	return file
}

// GcloudDir returns the folder of gcloud's configuration.
func GcloudDir(env environ.Environment) string {
	if dir := env.Vars.Get("CLOUDSDK_CONFIG"); dir != "" {
		return env.Abs(dir)
	}
	if runtime.GOOS == "windows" {
		return filepath.Join(env.Vars.Get("APPDATA"), "gcloud")
	}
	home := env.Home()
	if home == "" {
		if current, err := user.Current(); err == nil {
			home = current.HomeDir
		}
	}
	return filepath.Join(home, ".config", "gcloud")
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.IsDir()
}

// A description is what credentials say of themselves.
type description struct {
	Type    google.CredentialsType
	Subject subjectSource `json:"credential_source"`
	// Inner are the credentials that an impersonated account starts from.
	Inner *description `json:"source_credentials"`
}

// A subjectSource is where federation gets the token that it trades in.
type subjectSource struct {
	File          string
	EnvironmentID string `json:"environment_id"`
	Executable    struct{ Command string }
}

func describe(text string) (d description) {
	_ = json.Unmarshal([]byte(text), &d)
	return d
}

func (d description) subject() subjectSource {
	if d.Inner != nil {
		return d.Inner.subject()
	}
	return d.Subject
}

// withAbsolutePaths resolves the paths in credentials, which the library would look for in this process's folder.
func withAbsolutePaths(env environ.Environment, object json.RawMessage) json.RawMessage {
	var fields map[string]json.RawMessage
	if json.Unmarshal(object, &fields) != nil {
		return object
	}
	for name, raw := range fields {
		var value string
		_ = json.Unmarshal(raw, &value)
		program, args, _ := strings.Cut(value, " ")
		switch {
		case name == "credential_source", name == "source_credentials", name == "executable":
			fields[name] = withAbsolutePaths(env, raw)
		case value != "" && (name == "file" || name == "output_file"):
			fields[name], _ = json.Marshal(env.Abs(value))
		case name == "command" && strings.Contains(filepath.ToSlash(program), "/"):
			fields[name], _ = json.Marshal(env.Abs(program) + " " + args)
		}
	}
	object, _ = json.Marshal(fields)
	return object
}
