// Package plugin is the exec source: it runs another credential plugin.
package plugin

import (
	"cmp"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/auth/cachekey"
	"github.com/kubemint/kubemint/internal/auth/source"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/spec"
)

const maxCallers = 4

// The keys of the source, and TimeoutKey, which also holds for a kubeconfig's plugin.
var (
	CommandKey = spec.Key{Name: "command", Type: spec.Path, Help: "Exec credential plugin to run"}
	ArgsKey    = spec.Key{Name: "args", Type: spec.List, Help: "The plugin's arguments"}
	EnvKey     = spec.Key{Name: "env", Type: spec.Object, Variables: true, Help: "Variables to add for the plugin"}
	versionKey = spec.Key{Name: "api_version", Type: spec.Text, Check: checkVersion,
		Help: "Exec version to ask the plugin for: `v1` or `v1beta1` (default: the client's)"}
	TimeoutKey = spec.Key{Name: "exec_timeout", Type: spec.Duration, Check: spec.AtLeast(time.Second),
		Default: "2m", Help: "How long a plugin may run, a sign-in included"}
)

// Kind registers the source.
var Kind = source.Kind{
	Name: "exec",
	Keys: []spec.Key{CommandKey, ArgsKey, EnvKey, versionKey},
	Open: func(in source.Input) (source.Identity, error) { return Open(FromSpec(in.Spec), in) },
}

// A Command is a plugin as the user configured it.
type Command struct {
	Name        string
	Args        []string
	Env         map[string]string
	APIVersion  string
	NoPrompts   bool
	HideCluster bool
	Strict      bool // an answer in another version than APIVersion is an error
	InstallHint string
}

// FromSpec returns the plugin that the source's keys name.
func FromSpec(s spec.Spec) Command {
	return Command{Name: s.Get(CommandKey), Args: s.List(ArgsKey), Env: s.Object(EnvKey), APIVersion: s.Get(versionKey)}
}

// Wrap returns s with the command line that follows `credential --` as its plugin.
func Wrap(s spec.Spec, words []string) (spec.Spec, error) {
	if s.Has(CommandKey, ArgsKey) {
		return s, diagnose.Usage("both --command or --args and the words after -- name a plugin").Fix("Keep one of them.")
	}
	return s.With(spec.Spec{CommandKey.Name: words[0], ArgsKey.Name: spec.JSON(words[1:])}), nil
}

// Environment returns env as the plugin gets it.
func (c Command) Environment(env environ.Environment) environ.Environment {
	// Our own spec may hold secrets, and would redirect a kubemint below us.
	env.Vars = env.Vars.Without(environ.SpecVar)
	for _, name := range slices.Sorted(maps.Keys(c.Env)) {
		env.Vars = append(env.Vars, name+"="+c.Env[name])
	}
	return env
}

// Request returns what the plugin is asked when client runs it, apart from the cluster.
func (c Command) Request(client credential.Request) credential.Request {
	request := credential.Request{APIVersion: client.APIVersion, Interactive: client.Interactive && !c.NoPrompts}
	if checkVersion(c.APIVersion) == nil {
		request.APIVersion = fullVersion(c.APIVersion)
	}
	return request
}

func fullVersion(v string) string {
	if v == "" || strings.Contains(v, "/") {
		return v
	}
	return strings.TrimSuffix(credential.V1, "v1") + v
}

func checkVersion(v string) error {
	if v = fullVersion(v); v != credential.V1 && v != credential.V1beta1 {
		return errors.New("must be v1 or v1beta1")
	}
	return nil
}

// Open finds the plugin without running it.
func Open(c Command, in source.Input) (source.Identity, error) {
	if strings.TrimSpace(c.Name) == "" {
		return source.Identity{}, diagnose.Usage("{command} is missing").Fix("Set it to the exec plugin to run.")
	}
	path, err := find(c.Name, in.Env)
	if err != nil {
		return source.Identity{}, diagnose.Usage("{command} %q cannot be run: %w", strings.Fields(c.Name)[0], err).
			Fix("%s", cmp.Or(c.InstallHint, "Install it, or give its path. Its arguments belong in args."))
	}
	in.Env = c.Environment(in.Env)
	p := &plugin{Command: c, in: in, path: path}
	callers := strings.Fields(in.Env.Vars.Get(environ.CallersVar))
	// The key reads files, and nearly every call has no callers to compare it with.
	if len(callers) >= maxCallers || len(callers) > 0 && slices.Contains(callers, p.callerID()) {
		return source.Identity{}, diagnose.Failure("%s calls kubemint for the very credential it is minting", p.name()).
			Fix("Give the plugin an identity of its own, for example by setting KUBECONFIG in its env.")
	}
	return source.Identity{Source: p, Key: p.key, Label: p.label(), Minted: true}, nil
}

func find(name string, env environ.Environment) (string, error) {
	path, err := env.LookPath(name)
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err) // the outer errors repeat the name, which may be a whole command line
	}
	return path, err
}

type plugin struct {
	Command
	in   source.Input
	path string
}

func (p *plugin) name() string { return strings.TrimSuffix(filepath.Base(p.path), ".exe") }

// key covers all that can change which account the plugin speaks for.
func (p *plugin) key() cachekey.Key {
	return cachekey.Plugin{
		Path: p.path, Args: p.Args, Own: p.Env, Env: p.in.Env, Cluster: cachekey.Cluster(p.in.Cluster) + p.in.Route,
		Declared: cachekey.DeclaredIn(p.in.Spec),
	}.Key()
}

// callerID is one word that stands for the key in environ.CallersVar. A key that is off takes no lock, so it matches none.
func (p *plugin) callerID() string {
	key := p.key()
	if key.String() == cachekey.Off {
		return key.Settings()
	}
	return key.String()
}
