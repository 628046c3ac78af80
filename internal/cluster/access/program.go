package access

import (
	"github.com/kubemint/kubemint/internal/auth/source/builtin"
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

// Harmless is builtin.Harmless for p.
func (p Program) Harmless() (cluster spec.Spec, ok bool) {
	return builtin.Harmless(plugin.Command{Name: p.Command, Args: p.Args, Env: p.Env})
}
