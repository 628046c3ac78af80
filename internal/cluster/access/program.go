package access

import (
	"context"
	"slices"

	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubemint/kubemint/internal/auth/source/builtin"
	"github.com/kubemint/kubemint/internal/auth/source/plugin"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/base/text"
	"github.com/kubemint/kubemint/internal/cluster/hop"
)

// A Program is a command line that using an Access may run, or a local secret that it may send.
type Program struct {
	Command string
	Args    []string
	Env     map[string]string
	// Read says that Command is a key that names a file or a variable to send, and that Args has that name.
	Read bool
	// Keys are those of the spec that decide it.
	Keys []string
	// file is what else decides it: a cloud's file that may name the program, or where a read is sent. It may be secret.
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
	return programs(named, l.cluster.User, command), nil
}

// Programs is ProgramsOf for an access that is open.
func (a *Access) Programs() []Program {
	return programs(a.request.Spec, a.identity.Cluster.User, a.Plugin())
}

// Plugin returns the exec plugin that gives a's credentials. Its Name is empty if none does.
func (a *Access) Plugin() plugin.Command { return a.identity.Plugin }

func programs(s spec.Spec, user *api.AuthInfo, command plugin.Command) (all []Program) {
	if command.Name != "" {
		keys := s.Given(plugin.Kind.Keys...)
		if len(keys) == 0 {
			keys = kubeconfigKeys(s)
		}
		all = append(all, Program{Command: command.Name, Args: command.Args, Env: command.Env, Keys: keys})
	}
	if words := s.List(hop.ProxyCommandKey); len(words) > 0 {
		all = append(all, Program{Command: words[0], Args: words[1:], Keys: []string{hop.ProxyCommandKey.Name}})
	}
	// An AWS profile may have a credential_process.
	for _, name := range s.Given(spec.Key{Name: "shared_config_files"}, spec.Key{Name: "shared_credentials_files"}) {
		all = append(all, Program{Command: "any program in " + name, Keys: []string{name}, file: s[name]})
	}
	return append(all, reads(s, user)...)
}

// reads returns the files and variables whose content s would send to the cluster or to an issuer.
func reads(s spec.Spec, user *api.AuthInfo) (all []Program) {
	kind, _ := Choose(s) // opening s reports a failure
	destination := SharedKeys(s, s).Only(s)
	for _, name := range s.Given(append(slices.Clone(hop.Keys), NamespaceKey)...) {
		delete(destination, name)
	}
	add := func(name string, shown []string, keys ...string) {
		all = append(all, Program{Command: name, Args: shown, Read: true, Keys: keys, file: s[name] + destination.Hash()})
	}
	for _, key := range kind.Keys {
		// A private key only signs, and is never sent.
		if !key.Secret || key.Type.Name != spec.Text.Name && key.Type.Name != spec.JSONOrPath.Name {
			continue
		}
		for _, name := range s.Given(key) {
			switch {
			case name != key.Name:
				add(name, []string{s[name]}, name)
			case key.Type.Name == spec.JSONOrPath.Name:
				add(name, nil, name) // Google's credentials may name any file or program, and where to send what that gives
			}
		}
	}
	if !NamesSource(s) && user != nil && user.TokenFile != "" {
		add("tokenFile", []string{user.TokenFile}, kubeconfigKeys(s)...)
	}
	return all
}

// kubeconfigKeys returns the keys in s that choose a kubeconfig's user.
func kubeconfigKeys(s spec.Spec) []string {
	return s.Given(KubeconfigKey, PathKey, ContextKey, contextUserKey)
}

// Verb says to a person what is done with p.
func (p Program) Verb() string {
	if p.Read {
		return "use"
	}
	return "run"
}

// Harmless is builtin.Harmless for p.
func (p Program) Harmless() (cluster spec.Spec, ok bool) {
	return builtin.Harmless(plugin.Command{Name: p.Command, Args: p.Args, Env: p.Env})
}
