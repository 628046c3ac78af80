package spec

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/kubemint/kubemint/internal/diagnose"
	"github.com/kubemint/kubemint/internal/safefile"
)

// A Place is where a spec's paths and variables are looked up.
type Place struct {
	Root string // absolute; relative paths start here
	Env  Env
}

// Env is an environment, as NAME=value. The last entry for a name wins.
type Env []string

// Get returns a variable's value, or "".
func (e Env) Get(name string) string {
	for _, entry := range slices.Backward(e) {
		if n, value, _ := strings.Cut(entry, "="); n == name || runtime.GOOS == "windows" && strings.EqualFold(n, name) {
			return value
		}
	}
	return ""
}

// Without returns a copy of e that lacks the named variables.
func (e Env) Without(names ...string) Env {
	return slices.DeleteFunc(slices.Clone(e), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(names, name)
	})
}

// home is the user's home folder.
func (p Place) home() string {
	if runtime.GOOS == "windows" {
		return p.Env.Get("USERPROFILE")
	}
	return p.Env.Get("HOME")
}

// Abs makes path absolute. A leading ~/ is the home folder.
func (p Place) Abs(path string) string {
	if rest, ok := strings.CutPrefix(filepath.ToSlash(path), "~/"); ok && p.home() != "" {
		return filepath.Join(p.home(), rest)
	}
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(p.Root, path)
}

// Read returns a key's value from whichever form s gives, or "" if none.
func (p Place) Read(s Spec, k Key) (string, error) {
	var form, value string
	switch {
	case s[k.Name+FileSuffix] != "":
		form = k.Name + FileSuffix
		var err error
		if value, err = safefile.ReadText(p.Abs(s[form])); err != nil {
			return "", FileError(form, err)
		}
	case s[k.Name+envSuffix] != "":
		form = k.Name + envSuffix
		value = p.Env.Get(s[form])
	default:
		return s[k.Name], nil
	}
	value, err := k.Parse(value)
	if err != nil {
		return "", diagnose.Usage("what %s names %w", form, err)
	}
	if value == "" {
		return "", diagnose.Usage("what %s names is empty or not set", form).
			Fix("Give it a value wherever kubemint runs, the machine that applies a saved plan included.")
	}
	return value, nil
}

// FileError reports that the file a key names cannot be used. It leaves out a
// long last part of the path, in case a secret was given in place of its file.
func FileError(key string, err error) error {
	bad, ok := errors.AsType[*fs.PathError](err)
	if !ok {
		return diagnose.Usage("%s: %w", key, err)
	}
	shown := bad.Path
	if _, err := os.Lstat(shown); err != nil {
		// Only the part that exists is known to be a path.
		dir := filepath.Dir(shown)
		for _, err := os.Stat(dir); err != nil && dir != filepath.Dir(dir); _, err = os.Stat(dir) {
			dir = filepath.Dir(dir)
		}
		if len(shown)-len(dir) > 20 {
			shown = filepath.Join(dir, "…")
		}
	}
	return diagnose.Usage("%s: cannot read %s: %w", key, shown, bad.Err).
		Fix("Check the path. If this apply creates the file, pass a computed value of its resource as `after`.")
}
