package breakglass

import (
	"encoding/base64"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/kubemint/kubemint/internal/access"
	"github.com/kubemint/kubemint/internal/diagnose"
	"github.com/kubemint/kubemint/internal/source/plugin"
	"github.com/kubemint/kubemint/internal/spec"
)

// commandLine returns a break-glass command for this object that reaches the
// same cluster as the same identity, from any folder and under any current context.
func (s *session) commandLine(flags ...string) string {
	r := s.access.Request()
	keys, _ := access.Table.Lasting().Split(r.Spec)
	keys["config_context"], keys["namespace"] = r.Pin.Context, s.ref.Namespace
	// What KUBEMINT_SPEC gives stays there, with its secrets.
	inherited, _ := access.Amend(spec.Spec{}, r.Place.Env)
	for _, key := range access.Table.Keys() {
		switch value := keys[key.Name]; {
		case value == "" || value == inherited[key.Name]:
			delete(keys, key.Name)
		case key.Type.Name == spec.PEM.Name:
			keys[key.Name] = base64.StdEncoding.EncodeToString([]byte(value))
		case key.Type.Name == spec.Path.Name && (key.Name != plugin.CommandKey.Name || filepath.Base(value) != value):
			paths := filepath.SplitList(value)
			for i, path := range paths {
				paths[i] = r.Place.Abs(path)
			}
			keys[key.Name] = strings.Join(paths, string(filepath.ListSeparator))
		}
	}
	words := slices.Concat([]string{"kubemint", "break-glass", s.ref.Name}, flags, access.Table.Args(keys))
	for i, word := range words {
		words[i] = quote(diagnose.Printable(word)) // a line break would start another command
	}
	return strings.Join(words, " ")
}

func (s *session) restoreLine(backup string) string {
	flags := []string{"--restore=" + backup}
	// Another backend is reached through the module.
	if s.SourceDir != "" && s.module != nil && s.module.Backend.Place == nil {
		flags = append(flags, "--source-dir="+s.SourceDir)
	}
	return s.commandLine(flags...)
}

// quote makes word one word of a POSIX shell, or on Windows of PowerShell.
func quote(word string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_=+./:"
	switch {
	case word != "" && strings.Trim(word, plain) == "":
		return word
	case runtime.GOOS == "windows":
		return "'" + strings.NewReplacer("'", "''", "‘", "‘‘", "’", "’’", "‚", "‚‚", "‛", "‛‛").Replace(word) + "'"
	}
	return "'" + strings.ReplaceAll(word, "'", `'"'"'`) + "'"
}
