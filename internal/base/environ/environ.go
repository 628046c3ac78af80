// Package environ holds the folder and the variables that a spec is read in. Only
// the front ends look at the process's own, so one process can serve several.
package environ

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// kubemint's own variables.
const (
	SpecVar     = "KUBEMINT_SPEC"
	CacheDirVar = "KUBEMINT_CACHE_DIR"
	StoreVar    = "KUBEMINT_STORE"
	LogVar      = "KUBEMINT_LOG"
	// CallersVar lists the plugins that are running above this process.
	CallersVar = "KUBEMINT_CALLERS"
	// RunVar names the `kubemint run` that a recipe belongs to.
	RunVar = "KUBEMINT_RUN"
	// WrappedVar is what `kubemint wrap` adds to an exec block. It is a URL query that has the user's name.
	WrappedVar = "KUBEMINT_WRAPPED"
)

// An Environment is where a spec's paths and variables are looked up.
type Environment struct {
	Dir  string // absolute; relative paths start here
	Vars Vars
	// Executable is a program that has kubemint's commands. It is empty in a
	// program that only imports kubemint.
	Executable string
}

// FromOS returns this process's folder and variables.
func FromOS() (Environment, error) {
	dir, err := os.Getwd()
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	e := Environment{Dir: dir, Vars: os.Environ()}
	// Processes that we start may run in other folders.
	for _, name := range []string{CacheDirVar, LogVar} {
		if path := e.Vars.Get(name); path != "" && !filepath.IsAbs(path) {
			e.Vars = append(e.Vars, name+"="+e.Abs(path))
		}
	}
	return e, err
}

// Vars are variables, as NAME=value. The last entry for a name wins.
type Vars []string

// Get returns a variable's value, or "".
func (v Vars) Get(name string) string {
	for _, entry := range slices.Backward(v) {
		n, value, _ := strings.Cut(entry, "=")
		if n == name || runtime.GOOS == "windows" && strings.EqualFold(n, name) {
			return value
		}
	}
	return ""
}

// Without returns a copy of v that lacks the named variables.
func (v Vars) Without(names ...string) Vars {
	return slices.DeleteFunc(slices.Clone(v), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(names, name)
	})
}

// Matching returns, sorted, the entries in force that patterns name.
func (v Vars) Matching(patterns ...string) []string {
	chosen := map[string]string{}
	for _, entry := range v {
		if name, _, _ := strings.Cut(entry, "="); Matches(name, patterns) {
			chosen[name] = entry
		}
	}
	return slices.Sorted(maps.Values(chosen))
}

// Matches reports whether a pattern names a variable, which may be given with its value.
// Case does not count, as on Windows, and a final * matches any ending.
func Matches(variable string, patterns []string) bool {
	name, _, _ := strings.Cut(variable, "=")
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		prefix, open := strings.CutSuffix(pattern, "*")
		return len(name) >= len(prefix) && (open || len(name) == len(prefix)) && strings.EqualFold(name[:len(prefix)], prefix)
	})
}

// Home is the user's home folder, or "".
func (e Environment) Home() string {
	if runtime.GOOS == "windows" {
		return e.Vars.Get("USERPROFILE")
	}
	return e.Vars.Get("HOME")
}

// Abs makes path absolute. A leading ~/ is the home folder.
func (e Environment) Abs(path string) string {
	if rest, ok := strings.CutPrefix(filepath.ToSlash(path), "~/"); ok && e.Home() != "" {
		return filepath.Join(e.Home(), rest)
	}
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(e.Dir, path)
}

// LookPath is exec.LookPath with e's folder and PATH.
func (e Environment) LookPath(name string) (string, error) {
	if strings.ContainsAny(name, "/"+string(filepath.Separator)) {
		return exec.LookPath(e.Abs(name))
	}
	for _, dir := range filepath.SplitList(e.Vars.Get("PATH")) {
		// A relative entry would run whatever a checkout happens to hold.
		if !filepath.IsAbs(dir) {
			continue
		}
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
			return path, nil
		}
	}
	return "", &exec.Error{Name: name, Err: exec.ErrNotFound}
}
