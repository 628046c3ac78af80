package cachekey

import (
	"errors"
	"slices"
	"strings"

	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/spec"
)

// The keys by which a user says what decides a plugin's account.
var (
	EnvKey = spec.Key{Name: "cache_env", Type: spec.List, Check: checkPatterns,
		Help: "The only variables that decide a plugin's account"}
	FilesKey = spec.Key{Name: "cache_files", Type: spec.List, Help: "Files and folders that decide a plugin's account"}
)

// IsPattern reports whether an entry of cache_env could match a variable.
func IsPattern(entry string) bool {
	return entry != "" && !strings.ContainsAny(strings.TrimSuffix(entry, "*"), "*?=,;$% \t")
}

// checkPatterns refuses what would match nothing, and so hide every switch of accounts.
func checkPatterns(list string) error {
	for _, entry := range (spec.Spec{"list": list}).List(spec.Key{Name: "list"}) {
		if !IsPattern(entry) {
			return errors.New("must name one variable in each entry, without its value, and with * only at the end")
		}
	}
	return nil
}

// Declared is the user's word on what decides the account of a program that kubemint does not know.
type Declared struct{ Vars, Files []string }

// DeclaredIn returns what cache_env and cache_files say.
func DeclaredIn(s spec.Spec) Declared { return Declared{Vars: s.List(EnvKey), Files: s.List(FilesKey)} }

// Unknown returns the key of such a program. It is opaque, for the reason given, unless something was declared.
func (d Declared) Unknown(env environ.Environment, why string) Key {
	if len(d.Vars)+len(d.Files) > 0 {
		why = ""
	}
	return d.key(env).With(d.rest(env), Key{opaque: why})
}

// rest covers every variable and the folder, unless cache_env says that they do not count.
func (d Declared) rest(env environ.Environment) Key {
	// A list with the mark is in a kubeconfig that the first release wrapped, where it does not show that a person chose it.
	if len(d.Vars) > 0 && !slices.Contains(d.Vars, environ.WrappedVar) {
		return Key{}
	}
	return everything(env)
}

func (d Declared) key(env environ.Environment) Key {
	key := New(d.Vars...).With(New(d.Files...))
	for _, entry := range env.Vars.Matching(append([]string{environ.WrappedVar}, d.Vars...)...) {
		name, value, _ := strings.Cut(entry, "=")
		key = key.With(New(entry), namedFile(env, name, value))
	}
	for _, name := range d.Files {
		key = key.With(New(env.Abs(name)))
		for _, path := range meanings(env, name) {
			key = key.With(Tree(path))
		}
	}
	return key
}
