package cachekey

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubemint/kubemint/internal/base/environ"
)

// A Plugin is an exec credential plugin as it is about to run.
type Plugin struct {
	Path string // absolute
	Args []string
	// Own are the variables that its configuration adds. Env holds them too.
	Own map[string]string
	Env environ.Environment
	// Cluster tells apart the clusters that it may be told of.
	Cluster string
	Declared
}

// Key covers all that kubemint can see of which account p speaks for.
func (p Plugin) Key() Key {
	target, _ := filepath.EvalSymlinks(p.Path)
	key := New("exec", p.Path, target, p.Cluster).With(New(p.Args...), stamp(p.Path), p.namedFiles(), p.ownCache(), Machine())
	for _, name := range slices.Sorted(maps.Keys(p.Own)) {
		key = key.With(New(name, p.Own[name]), namedFile(p.Env, name, p.Own[name]))
	}

	cloud, known := cloudOf(p.Path)
	if !known {
		// It may be a wrapper around any of their programs.
		for _, cloud := range clouds() {
			inputs, _ := cloud.inputs(p.Env, nil)
			key = key.With(inputs)
		}
		return key.With(p.Unknown(p.Env, notKnown(p.Path)))
	}
	inputs, handsOver := cloud.inputs(p.Env, p.Args)
	script := scriptText(p.Path)
	launcher := strings.Contains(script, cloud.launcher)
	switch {
	case isShim(p.Path, target):
		return key.With(inputs, p.Unknown(p.Env, p.Path+" is a shim or a link to another program, which may choose any account"))
	case script != "" && !launcher:
		return key.With(inputs, p.Unknown(p.Env, p.Path+" is a script, which may choose any account"))
	case handsOver:
		return key.With(inputs, p.Unknown(p.Env, cloud.handOver))
	case launcher:
		key = key.With(p.rest(p.Env)) // a packager's launcher may read more variables than the program does
	}
	return key.With(inputs, p.key(p.Env))
}

// WhyUnknown says why kubemint cannot see which account a program with these arguments uses, or is "" if it can.
// One that is not installed is judged by its name.
func WhyUnknown(program string, args []string, env environ.Environment) string {
	if path, err := env.LookPath(program); err == nil {
		return Plugin{Path: path, Args: args, Env: env}.Key().opaque
	}
	cloud, known := cloudOf(program)
	if !known {
		return notKnown(strings.Fields(program + " it")[0]) // the rest of a mistaken command line may be secret
	}
	if _, handsOver := cloud.inputs(env, args); handsOver {
		return cloud.handOver
	}
	return ""
}

func notKnown(program string) string {
	return "kubemint does not know where " + filepath.Base(program) + " keeps its account"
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
	if isFolder(p.Env.Abs(value)) {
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

// isShim reports a program that merely bears a known name, as a version manager's do.
func isShim(path, target string) bool {
	return programName(target) != programName(path) || filepath.Base(filepath.Dir(path)) == "shims"
}

// scriptText returns the text of a program that is a script, and "" for a binary.
func scriptText(path string) string {
	const unreadable = "#!"
	file, err := os.Open(path)
	if err != nil {
		return unreadable
	}
	defer file.Close()
	content := bufio.NewReader(io.LimitReader(file, 64<<10))
	start, _ := content.Peek(2)
	if extension := strings.ToLower(filepath.Ext(path)); string(start) != "#!" && (extension == "" || extension == ".exe") {
		return ""
	}
	text, _ := io.ReadAll(content)
	return cmp.Or(string(text), unreadable)
}

// stamp changes when the program is edited.
func stamp(path string) Key {
	info, err := os.Stat(path)
	if err != nil {
		return Key{off: err.Error()}
	}
	return New(fmt.Sprint(info.Size(), " ", info.ModTime().UnixNano()))
}
