package access

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"maps"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/fsutil"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/base/text"
)

// ReadPipes returns s with each pipe that it names, such as a shell's <(…), replaced by
// its content as an inline secret. A pipe can be read only once, and by no other process.
func ReadPipes(ctx context.Context, s spec.Spec, env environ.Environment) (spec.Spec, error) {
	for _, key := range RecipeSchema.Keys() {
		if !key.Secret {
			continue
		}
		name := key.Name + spec.FileSuffix
		if key.Name == KubeconfigKey.Name && !s.Has(key) {
			name = PathKey.Name
		}
		if s[name] == "" || !fsutil.IsStream(env.Abs(s[name])) {
			continue
		}
		value, err := readPipe(ctx, key, env.Abs(s[name]))
		if err != nil {
			return nil, diagnose.Usage("the pipe that %s names %w", diagnose.Key(name), err).Fix("Check the command that writes to it.")
		}
		s = maps.Clone(s)
		delete(s, name)
		s[key.Name] = value
	}
	return s, nil
}

func readPipe(ctx context.Context, key spec.Key, path string) (string, error) {
	data, err := fsutil.ReadAny(ctx, path)
	if err != nil {
		return "", diagnose.Failure("cannot be read: %w", cmp.Or(errors.Unwrap(err), err))
	}
	value := text.Decode(data)
	if key.Type.Name == spec.Blob.Name {
		value = base64.StdEncoding.EncodeToString(data)
	}
	value, err = key.Parse(value)
	if err == nil && value == "" {
		return "", diagnose.Failure("is empty")
	}
	return value, err
}
