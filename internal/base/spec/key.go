// Package spec holds the flat map of strings that says which cluster to reach
// and as whom. Each key is declared once; query parsing, flags, help and the
// generated reference all derive from the declaration.
package spec

import (
	"slices"
	"strings"
)

// The suffixes of a secret key's other two forms.
const (
	FileSuffix = "_file"
	EnvSuffix  = "_env"
)

// A Key is one setting.
type Key struct {
	Name string
	Type Type
	Help string // in `backquotes`, other keys and literal values
	// Default, if set, is the value of the key while it is unset.
	Default string
	// Scope says who takes a key that steers one call. It is zero for one that names a cluster or an identity.
	Scope Scope
	// Secret keys also come as <name>_file and <name>_env, and only those two
	// forms are flags.
	Secret bool
	// SecretIf, if set, says which values of another key are inline secrets all the same.
	SecretIf func(value string) bool
	// Variables marks an object of environment variables. A recipe is a command line, so it holds only plain ones.
	Variables bool
	// Flag and Short replace the flag's usual name, to match kubectl.
	Flag, Short string
	// Check vets a value that already has the right type.
	Check func(value string) error
}

// A Scope is a set of front ends.
type Scope int

// The front ends that take keys which steer a call.
const (
	Query Scope = 1 << iota // `external`, KUBEMINT_SPEC and the Go library
	ClusterModule
	TunnelModule
	Provider
	ProviderTunnel
	WritingCommand // `kubeconfig` and `proxy`
	RunCommand
	TunnelCommand
	StackCommand // `break-glass` and `tfvars`

	Terraform = Query | ClusterModule | TunnelModule | Provider
	Commands  = WritingCommand | RunCommand | TunnelCommand | StackCommand
)

// Describe returns the key's help with its default.
func (k Key) Describe() string {
	if k.Default == "" {
		return k.Help
	}
	return k.Help + " (default `" + k.Default + "`)"
}

// FlagName is the key's name on the command line, without dashes.
func (k Key) FlagName() string {
	if k.Flag != "" {
		return k.Flag
	}
	return strings.ReplaceAll(k.Name, "_", "-")
}

// A Group is keys that the reference lists together.
type Group struct {
	Title string
	Keys  []Key
}

// A Schema is all the keys that a command takes.
type Schema []Group

// Keys returns every key in every form, in the order declared.
func (t Schema) Keys() []Key {
	keys := make([]Key, 0, 128)
	for _, group := range t {
		for _, key := range group.Keys {
			if keys = append(keys, key); key.Secret {
				keys = append(keys,
					Key{Name: key.Name + FileSuffix, Type: Path, Help: "File that holds `" + key.Name + "`, read on every call"},
					Key{Name: key.Name + EnvSuffix, Type: variable, Help: "Variable that holds `" + key.Name + "`, read on every call"})
			}
		}
	}
	return keys
}

// For returns the keys that any of some front ends takes. For(0) returns those that a recipe carries.
func (t Schema) For(scope Scope) (taken Schema) {
	for _, group := range t {
		group.Keys = slices.DeleteFunc(slices.Clone(group.Keys), func(k Key) bool { return k.Scope != 0 && k.Scope&scope == 0 })
		if len(group.Keys) > 0 {
			taken = append(taken, group)
		}
	}
	return taken
}
