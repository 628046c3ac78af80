package access

import (
	"maps"
	"testing"
	"unicode/utf8"

	"github.com/kubemint/kubemint/credential"
)

// Whatever a key takes, a recipe gives back the same, so that it names the same file and secrets.
func FuzzKeys(f *testing.F) {
	for _, key := range Schema.Keys() {
		for _, value := range []string{"90", "a/b", `["--x=1", 2]`, `{"A": true}`, "CN=a,O=b", "https://a/b", "-----BEGIN X----- AAAA -----END X-----"} {
			f.Add(key.Name, value)
		}
	}
	f.Fuzz(func(t *testing.T, key, value string) {
		s, err := Schema.Parse(raw{key: value})
		if err != nil || !utf8.ValidString(value) {
			return
		}
		_, _ = override(credential.Cluster{Server: "a"}, s)
		_ = Schema.Masked(s)
		public, _ := Schema.Persistent().Split(s)
		flags, err := parseRecipe(append([]string{"credential"}, Schema.Args(public)...))
		if err != nil {
			t.Fatal(err)
		}
		if again, err := flags.keys.Spec(); err != nil || !maps.Equal(again, public) {
			t.Errorf("%q comes back as %q, %v", public, again, err)
		}
	})
}
