package recipe_test

import (
	"reflect"
	"testing"

	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/recipe"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/testutil"
)

var schema = spec.Schema{{Keys: []spec.Key{{Name: "host", Type: spec.Text}, {Name: "args", Type: spec.List}}}}

func TestParseUndoesArgs(t *testing.T) {
	want := recipe.Recipe{
		Spec: spec.Spec{"host": "--a b"}, Server: "https://a", CA: []byte("ca"), Secrets: "id", Impersonation: "as",
		OuterEnv: true, Dir: "/a b", Generated: true, Plugin: []string{},
	}
	if got, err := recipe.Parse(want.Args(schema), schema); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

// The release took these for no secret, and saved plans hold them.
func TestAReleasedRecipeWithALoginInItsArgumentsStillOpens(t *testing.T) {
	testutil.Must(recipe.Parse([]string{"credential", "--recipe=1", `--args=["-u","me:login"]`}, schema))(t)
}

func TestALaterFormatIsRefusedWithTheRemedy(t *testing.T) {
	for _, flag := range []string{"--recipe=2", "--new-key=1"} {
		_, err := recipe.Parse([]string{"credential", flag}, schema)
		testutil.Fails(t, err, 2, "Upgrade kubemint")
	}
}

func TestRecognise(t *testing.T) {
	for _, tc := range []struct {
		command string
		args    []string
		want    bool
	}{
		{"/opt/kubemint", []string{"credential", "--", "aws"}, true},
		{"terraform-provider-kubemint", []string{"credential", "--recipe=1"}, true},
		{"other", []string{"credential", "--", "x", "--recipe=1"}, false},
		{"kubemint", []string{"token"}, false},
	} {
		if recipe.Recognise(tc.command, tc.args, environ.Environment{}) != tc.want {
			t.Errorf("%s %q should give %v", tc.command, tc.args, tc.want)
		}
	}
}
