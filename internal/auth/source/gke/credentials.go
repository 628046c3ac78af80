package gke

import (
	"cmp"
	"encoding/json"
	"os"
	"os/user"
	"path/filepath"
	"runtime"
	"strings"

	"golang.org/x/oauth2/google"

	"github.com/kubemint/kubemint/internal/auth/source"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/spec"
)

// findCredentials returns the credentials' text, or their file, or neither if there is only the metadata server.
func findCredentials(in source.Input) (text, file string, err error) {
	if !in.Spec.Has(credentialsKey) {
		return "", defaultFile(in.Env), nil
	}
	// The google provider's variables hold either the text or a path.
	if variable := in.Spec[credentialsKey.Name+spec.EnvSuffix]; variable != "" {
		path := in.Env.Abs(strings.TrimSpace(in.Env.Vars.Get(variable)))
		if isFile(path) {
			return "", path, nil
		}
	}
	text, err = in.Env.Read(in.Spec, credentialsKey)
	if err == nil && describe(text).Type == "" {
		err = diagnose.Usage("{credentials} is not the JSON of Google credentials").
			Fix("It takes the file's text, and {credentials_file} its path.")
	}
	return text, "", err
}

// defaultFile finds the application default credentials. The library would look at this process's variables.
func defaultFile(env environ.Environment) string {
	if file := env.Vars.Get("GOOGLE_APPLICATION_CREDENTIALS"); file != "" {
		return env.Abs(file)
	}
	dir := cmp.Or(env.Vars.Get("CLOUDSDK_CONFIG"), gcloudDir(env))
	file := env.Abs(filepath.Join(dir, "application_default_credentials.json"))
	if !isFile(file) {
		return ""
	}
	return file
}

func gcloudDir(env environ.Environment) string {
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
