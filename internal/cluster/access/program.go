package access

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/kubemint/kubemint/internal/auth/source/gke"
	"github.com/kubemint/kubemint/internal/auth/source/plugin"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/base/text"
	"github.com/kubemint/kubemint/internal/cluster/hop"
)

// A Program is a command line that using an Access may run.
type Program struct {
	Command string
	Args    []string
	Env     map[string]string
	// Keys are those of the spec that decide it.
	Keys []string
}

// Digest is the same for two programs only if they are run alike.
func (p Program) Digest() string { return text.Digest(p.Command, spec.JSON(p.Args), spec.JSON(p.Env)) }

// Programs returns all that the spec, or its kubeconfig, names for a to run. Open has run none of them.
func (a *Access) Programs() (programs []Program) {
	s := a.request.Spec
	if p, ok := a.Plugin(); ok {
		programs = append(programs, p)
	}
	if words := s.List(hop.ProxyCommandKey); len(words) > 0 {
		programs = append(programs, Program{Command: words[0], Args: words[1:], Keys: []string{hop.ProxyCommandKey.Name}})
	}
	// With this variable set, Google's library runs whatever a credentials file names.
	given := s.Given(gke.Kind.Keys...)
	if len(given) > 0 && a.request.Env.Vars.Get("GOOGLE_EXTERNAL_ACCOUNT_ALLOW_EXECUTABLES") == "1" {
		settings := spec.Schema{{Keys: gke.Kind.Keys}}.Only(s)
		programs = append(programs, Program{Command: "any program in the Google credentials", Args: []string{settings.Hash()}, Keys: given})
	}
	return programs
}

// Plugin returns the exec plugin that gives a's credentials, if one does.
func (a *Access) Plugin() (Program, bool) {
	command, s := a.identity.Plugin, a.request.Spec
	keys := s.Given(plugin.Kind.Keys...)
	if len(keys) == 0 {
		keys = s.Given(KubeconfigKey, PathKey, ContextKey, contextUserKey)
	}
	return Program{Command: command.Name, Args: command.Args, Env: command.Env, Keys: keys}, command.Name != ""
}

// A cloudSyntax is the part of a cloud program's command line that only prints a credential, and that takes no secret.
type cloudSyntax struct {
	words    string   // the subcommand
	options  []string // each takes a value
	switches []string
}

func cloudSyntaxOf(command string) (cloudSyntax, bool) {
	switch strings.TrimSuffix(command, ".exe") {
	case "aws":
		return cloudSyntax{words: "eks get-token",
			options: []string{"--cluster-name", "--cluster-id", "--region", "--profile", "--role", "--role-arn", "--output"}}, true
	case "aws-iam-authenticator":
		return cloudSyntax{words: "token", options: []string{"-i", "--cluster-id", "-r", "--role", "--region", "-s", "--session-name"}}, true
	case "gke-gcloud-auth-plugin":
		return cloudSyntax{switches: []string{"--use_application_default_credentials"},
			options: []string{"--account", "--project", "--impersonate_service_account"}}, true
	case "kubelogin":
		return cloudSyntax{words: "get-token",
			options: []string{"-l", "--login", "--server-id", "--client-id", "-t", "--tenant-id", "-e", "--environment"}}, true
	}
	return cloudSyntax{}, false
}

// CloudOptions returns the options of a cloud's program, by name. understood is false unless p is such a program,
// found on PATH, and each of its arguments and variables is one that can only choose a cluster or an account.
func (p Program) CloudOptions() (options map[string]string, understood bool) {
	syntax, known := cloudSyntaxOf(p.Command)
	if !known {
		return nil, false
	}
	// The aws command reads a value that starts with file:// from that file.
	plainValue := regexp.MustCompile(`^\w[-\w+=,.@:/]*$`)
	isPlain := func(value string) bool { return plainValue.MatchString(value) && !strings.Contains(value, "://") }
	options = map[string]string{}
	var words []string
	for i := 0; i < len(p.Args); i++ {
		name, value, joined := strings.Cut(p.Args[i], "=")
		switch {
		case slices.Contains(syntax.switches, p.Args[i]):
			continue
		case !slices.Contains(syntax.options, name):
			words = append(words, p.Args[i])
			continue
		case !joined && i+1 < len(p.Args):
			i++
			value = p.Args[i]
		}
		if !isPlain(value) {
			return nil, false
		}
		options[name] = value
	}
	otherVars := maps.Clone(p.Env)
	for _, name := range []string{"AWS_PROFILE", "AWS_REGION", "AWS_DEFAULT_REGION", "AWS_STS_REGIONAL_ENDPOINTS", "CLOUDSDK_CORE_ACCOUNT"} {
		delete(otherVars, name)
	}
	return options, slices.Equal(words, strings.Fields(syntax.words)) && len(otherVars) == 0
}

// EKSCluster returns the cluster that the options of an AWS program name, or "".
func EKSCluster(options map[string]string) string {
	return cmp.Or(options["--cluster-name"], options["--cluster-id"], options["-i"])
}
