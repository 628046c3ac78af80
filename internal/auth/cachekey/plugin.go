package cachekey

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/spec"
)

// The keys by which a user says what decides a plugin's account.
var (
	EnvKey = spec.Key{Name: "cache_env", Type: spec.List, Check: checkPatterns,
		Help: "Variables that decide a plugin's account, as a JSON list. With this or `cache_files`, other variables and the folder do not"}
	FilesKey = spec.Key{Name: "cache_files", Type: spec.List, Help: "Files and folders that decide a plugin's account, as a JSON list"}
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

// A Plugin is an exec credential plugin as it is about to run.
type Plugin struct {
	Path string // absolute
	Args []string
	// Own are the variables that its configuration adds. Env holds them too.
	Own map[string]string
	Env environ.Environment
	// Cluster tells apart the clusters that it may be told of.
	Cluster string
	// Vars and Files are the user's word on what decides the account. With
	// either, the other variables and the folder do not count.
	Vars, Files []string
}

// Key covers all that kubemint can see of which account p speaks for.
func (p Plugin) Key() Key {
	target, _ := filepath.EvalSymlinks(p.Path)
	key := New("exec", p.Path, target, p.Cluster).With(New(p.Args...), stamp(p.Path), p.namedFiles(), Machine())
	for _, name := range slices.Sorted(maps.Keys(p.Own)) {
		key = key.With(New(name, p.Own[name]), namedFile(p.Env, name, p.Own[name]))
	}

	cloud, predictable := cloudOf(p.Path)
	if predictable {
		inputs, opaque := cloud.inputs(p.Env, p.Args)
		key, predictable = key.With(inputs), !opaque && !isShim(p.Path, target)
	} else {
		// It may be a wrapper around any of their programs.
		for _, cloud := range clouds() {
			inputs, _ := cloud.inputs(p.Env, nil)
			key = key.With(inputs)
		}
	}

	switch {
	case len(p.Vars)+len(p.Files) > 0:
		return key.With(p.declared())
	case predictable:
		return key
	}
	return key.With(Everything(p.Env))
}

// Known reports whether kubemint knows where a program with these arguments keeps its account.
func Known(program string, args []string) bool {
	cloud, known := cloudOf(program)
	return known && !slices.ContainsFunc(args, cloud.isOpaque)
}

func (p Plugin) declared() Key {
	key := New(p.Vars...).With(New(p.Files...))
	for _, entry := range matching(p.Env.Vars, p.Vars) {
		name, value, _ := strings.Cut(entry, "=")
		key = key.With(New(entry), namedFile(p.Env, name, value))
	}
	for _, name := range p.Files {
		key = key.With(New(p.Env.Abs(name)))
		for _, path := range meanings(p.Env, name) {
			key = key.With(Tree(path))
		}
	}
	return key
}

// namedFiles covers the files that options name, and the first argument, which may be a script.
// Another argument may as well be a file that the plugin writes, so it counts only as a pipe.
func (p Plugin) namedFiles() (key Key) {
	for i, arg := range p.Args {
		option, value, joined := strings.Cut(arg, "=")
		switch {
		case joined:
			key = key.With(p.optionFile(option, value))
		case i == 0:
			key = key.With(p.optionFile("", arg))
		case strings.HasPrefix(p.Args[i-1], "-") && !strings.Contains(p.Args[i-1], "="):
			key = key.With(p.optionFile(p.Args[i-1], arg))
		default:
			key = key.With(stream(p.Env.Abs(arg)))
		}
	}
	return key
}

// optionFile passes over a folder: a word such as "prod" may happen to be the name of one.
func (p Plugin) optionFile(option, value string) Key {
	if info, err := os.Stat(p.Env.Abs(value)); err == nil && info.IsDir() {
		return Key{}
	}
	return namedFile(p.Env, option, value)
}

func cloudOf(program string) (Cloud, bool) {
	for _, cloud := range clouds() {
		if slices.Contains(cloud.programs, programName(program)) {
			return cloud, true
		}
	}
	return Cloud{}, false
}

func programName(path string) string {
	name := strings.ToLower(filepath.Base(path))
	if extension := filepath.Ext(name); slices.Contains([]string{".exe", ".cmd", ".bat", ".ps1"}, extension) {
		return strings.TrimSuffix(name, extension)
	}
	return name
}

// isShim reports a program that merely bears a known name, as a version
// manager's do. It could pick the account from any variable, or by folder.
func isShim(path, target string) bool {
	extension := strings.ToLower(filepath.Ext(path))
	if programName(target) != programName(path) || filepath.Base(filepath.Dir(path)) == "shims" || extension != "" && extension != ".exe" {
		return true
	}
	file, err := os.Open(path)
	if err != nil {
		return true
	}
	defer file.Close()
	head := make([]byte, 2)
	_, err = io.ReadFull(file, head)
	return err != nil || string(head) == "#!"
}

// stamp changes when the program is edited.
func stamp(path string) Key {
	info, err := os.Stat(path)
	if err != nil {
		return Key{off: true}
	}
	return New(fmt.Sprint(info.Size(), " ", info.ModTime().UnixNano()))
}
