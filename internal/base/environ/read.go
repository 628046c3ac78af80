package environ

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/fsutil"
	"github.com/kubemint/kubemint/internal/base/spec"
)

// longName is more than most file names, and less than most secrets.
const longName = 20

// Read returns a key's value from whichever form s gives, or "" if none.
func (e Environment) Read(s spec.Spec, k spec.Key) (string, error) {
	var form, value string
	switch {
	case s[k.Name+spec.FileSuffix] != "":
		form = k.Name + spec.FileSuffix
		var err error
		value, err = fsutil.ReadText(e.Abs(s[form]))
		if err != nil {
			return "", FileError(form, err)
		}
	case s[k.Name+spec.EnvSuffix] != "":
		form = k.Name + spec.EnvSuffix
		value = e.Vars.Get(s[form])
	default:
		return s[k.Name], nil
	}
	value, err := k.Parse(value)
	if err != nil {
		return "", diagnose.Usage("what %s names %w", diagnose.Key(form), err)
	}
	if value == "" {
		return "", diagnose.Usage("what %s names is empty or not set", diagnose.Key(form)).
			Fix("Give it a value wherever kubemint runs.").FixInTerraform("That includes the machine that applies a saved plan.")
	}
	return value, nil
}

// FileError reports that the file a key names cannot be used. A secret may have been given
// in place of its file, so for a secret's key it shows only the part of the path that exists.
func FileError(key string, err error) error {
	bad, ok := errors.AsType[*fs.PathError](err)
	if !ok {
		return diagnose.Usage("%s: %w", diagnose.Key(key), err)
	}
	shown, existing := bad.Path, existingPart(bad.Path)
	if existing != shown && (strings.HasSuffix(key, spec.FileSuffix) || len(shown)-len(existing) > longName) {
		shown = filepath.Join(existing, "…")
	}
	return diagnose.Usage("%s: cannot read %s: %w", diagnose.Key(key), shown, bad.Err).
		Fix("Check the path.").FixInTerraform("If this apply creates the file, set `after` to a computed value of that resource.")
}

func existingPart(path string) string {
	for path != filepath.Dir(path) {
		if _, err := os.Lstat(path); err == nil {
			break
		}
		path = filepath.Dir(path)
	}
	return path
}
