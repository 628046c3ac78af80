package source

import (
	"github.com/kubemint/kubemint/internal/auth/cachekey"
	"github.com/kubemint/kubemint/internal/base/spec"
)

// SecretKey returns the cache key of the value that was read for k, in whichever form the spec gives it.
func (in Input) SecretKey(k spec.Key, value string) cachekey.Key {
	if file := in.Spec[k.Name+spec.FileSuffix]; file != "" {
		return FileKey(in.Env.Abs(file), value)
	}
	return cachekey.New(k.Name, value)
}

// FileKey returns the cache key of what was read from a file that each renewal reads again.
func FileKey(path, text string) cachekey.Key {
	return cachekey.New("file", path).With(cachekey.Contents(text))
}
