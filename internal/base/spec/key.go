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
	// Secret keys also come as <name>_file and <name>_env, and only those two
	// forms are flags.
	Secret bool
	// SecretIf, if set, says which values of another key are inline secrets all the same.
	SecretIf func(value string) bool
	// Flag and Short replace the flag's usual name, to match kubectl.
	Flag, Short string
	// Check vets a value that already has the right type.
	Check func(value string) error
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
	// PerCall keys steer one call. They stay out of recipes and hashes.
	PerCall bool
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

// Persistent returns the groups that a recipe carries.
func (t Schema) Persistent() Schema {
	return slices.DeleteFunc(slices.Clone(t), func(g Group) bool { return g.PerCall })
}

// Without returns t less the named keys.
func (t Schema) Without(names ...string) Schema {
	t = slices.Clone(t)
	for i := range t {
		t[i].Keys = slices.DeleteFunc(slices.Clone(t[i].Keys), func(k Key) bool { return slices.Contains(names, k.Name) })
	}
	return t
}
