package source_test

import (
	"testing"

	"github.com/kubemint/kubemint/internal/auth/cachekey"
	"github.com/kubemint/kubemint/internal/auth/source"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/spec"
)

func TestASecretAlwaysCountsInTheCacheKeyButOneFromAFileIsNoSetting(t *testing.T) {
	dir := t.TempDir()
	key := func(form, given, value string) cachekey.Key {
		in := source.Input{Spec: spec.Spec{form: given}, Env: environ.Environment{Dir: dir}}
		return in.SecretKey(source.ClientSecretKey, value)
	}
	const inline, file, variable = "client_secret", "client_secret_file", "client_secret_env"
	for name, test := range map[string]struct {
		a, b         cachekey.Key
		sameSettings bool
	}{
		"two inline secrets":    {key(inline, "one", "one"), key(inline, "two", "two"), false},
		"a changed variable":    {key(variable, "V", "one"), key(variable, "V", "two"), false},
		"a rotated file":        {key(file, "f", "one"), key(file, "f", "two"), true},
		"two files of one text": {key(file, "f", "one"), key(file, "g", "one"), false},
	} {
		if test.a.String() == test.b.String() || (test.a.Settings() == test.b.Settings()) != test.sameSettings {
			t.Errorf("%s: got %+v and %+v", name, test.a, test.b)
		}
	}
	if key(file, "f", "one") != source.FileKey(environ.Environment{Dir: dir}.Abs("f"), "one") {
		t.Error("a relative path does not start at the root module")
	}
}
