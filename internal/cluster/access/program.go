package access

import (
	"context"
	"github.com/kubemint/kubemint/internal/auth/source/builtin"
	"github.com/kubemint/kubemint/internal/auth/source/plugin"
	"github.com/kubemint/kubemint/internal/base/environ"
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
	// file is the path or the text of a cloud's file that may name the program. It may be secret.
	file string
}

// Digest is the same for two programs only if they are run alike.
func (p Program) Digest() string {
	return text.Digest(p.Command, spec.JSON(p.Args), spec.JSON(p.Env), p.file)
}

// ProgramsOf returns the programs that r names, or that the files which it names may. It runs and contacts
// nothing, whereas Open may look the cluster up, and get the credential for that from a program.
func ProgramsOf(ctx context.Context, r Request) ([]Program, error) {
	named := r.Spec
	var err error
	r.Spec, err = ReadPipes(ctx, r.Spec, r.Env)
	if err != nil {
		return nil, err
	}
	r.hops = new(hop.Pool)
	l, err := readLayer(ctx, r, false)
	if err != nil {
		return nil, err
	}
	command, _ := l.plugin()
	return programs(named, r.Env.Vars, command), nil
}

// Programs is ProgramsOf for an access that is open.
func (a *Access) Programs() []Program {
	return programs(a.request.Spec, a.request.Env.Vars, a.Plugin())
}

// Plugin returns the exec plugin that gives a's credentials. Its Name is empty if none does.
func (a *Access) Plugin() plugin.Command { return a.identity.Plugin }

func programs(s spec.Spec, vars environ.Vars, command plugin.Command) (all []Program) {
	if command.Name != "" {
		keys := s.Given(plugin.Kind.Keys...)
		if len(keys) == 0 {
			keys = s.Given(KubeconfigKey, PathKey, ContextKey, contextUserKey)
		}
		all = append(all, Program{Command: command.Name, Args: command.Args, Env: command.Env, Keys: keys})
	}
	if words := s.List(hop.ProxyCommandKey); len(words) > 0 {
		all = append(all, Program{Command: words[0], Args: words[1:], Keys: []string{hop.ProxyCommandKey.Name}})
	}
	// An AWS profile may have a credential_process. Google's library runs what credentials name, if this variable allows it.
	files := s.Given(spec.Key{Name: "shared_config_files"}, spec.Key{Name: "shared_credentials_files"})
	if vars.Get("GOOGLE_EXTERNAL_ACCOUNT_ALLOW_EXECUTABLES") == "1" {
		files = append(files, s.Given(spec.Key{Name: "credentials", Secret: true})...)
	}
	for _, name := range files {
		all = append(all, Program{Command: "any program in " + name, Keys: []string{name}, file: s[name]})
	}
	return all
}

// Harmless is builtin.Harmless for p.
func (p Program) Harmless() (cluster spec.Spec, ok bool) {
	return builtin.Harmless(plugin.Command{Name: p.Command, Args: p.Args, Env: p.Env})
}
