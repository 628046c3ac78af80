package access

import (
	"maps"
	"testing"
	"unicode/utf8"

	"github.com/kubemint/kubemint/internal/auth/source"
	"github.com/kubemint/kubemint/internal/auth/source/static"
	"github.com/kubemint/kubemint/internal/base/recipe"
	"github.com/kubemint/kubemint/internal/base/spec"
)

// Whatever a key takes, a recipe gives back the same, so that it names the same file and secrets.
func FuzzKeys(f *testing.F) {
	for _, key := range RecipeSchema.Keys() {
		for _, value := range []string{"90", "a/b", `["--x=1", 2]`, `{"A": true}`, "CN=a,O=b", "https://a/b",
			"-----BEGIN X----- AAAA -----END X-----"} {
			f.Add(key.Name, value)
		}
	}
	f.Fuzz(func(t *testing.T, key, value string) {
		s, err := RecipeSchema.Parse(map[string]string{key: value})
		if err != nil || !utf8.ValidString(value) {
			return
		}
		r := Request{Spec: s.With(spec.Spec{"host": "a"})}
		_, _ = layer{kind: static.Kind, input: source.Input{Spec: r.Spec}}.findCluster(t.Context(), r, true)
		_ = RecipeSchema.Masked(s)
		public, _ := RecipeSchema.Split(s)
		again, err := recipe.Parse(recipe.Recipe{Spec: public}.Args(RecipeSchema), RecipeSchema)
		if err != nil || !maps.Equal(again.Spec, public) {
			t.Errorf("%q comes back as %q, %v", public, again.Spec, err)
		}
	})
}
