package mirror

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/testutil"
)

func TestWhichConfigurationsIgnoreAMirror(t *testing.T) {
	dir := t.TempDir()
	block := func(body string) string { return "provider_installation {\n" + body + "\n}" }
	for config, want := range map[string]bool{
		"":                                 false,
		`plugin_cache_dir = DIR`:           false,
		"# provider_installation":          false,
		"/*\n" + block("direct {}") + "*/": false,
		block("direct {}"):                 true,
		block(`dev_overrides { "a/b" = DIR }` + "\ndirect {}"):                                   true,
		block(`filesystem_mirror { path = "/other" }`):                                           true,
		block("// filesystem_mirror { path = DIR }"):                                             true,
		block("filesystem_mirror { path = DIR }"):                                                false,
		block(`filesystem_mirror { include = ["acme/*"] path = DIR }`):                           true,
		block(`filesystem_mirror { include = ["kubemint/*"] path = DIR }`):                       false,
		block(`direct { exclude = ["a/*"] } filesystem_mirror { path = DIR include = ["*/*"] }`): false,
		`{"provider_installation": [{"filesystem_mirror": {"path": DIR}}]}`:                      false,
	} {
		if got := ignores(strings.ReplaceAll(config, "DIR", strconv.Quote(dir)), dir); got != want {
			t.Errorf("got %v for:\n%s", got, config)
		}
	}
}

func TestANamedConfigurationTakesThePlaceOfTheOthers(t *testing.T) {
	home := t.TempDir()
	for _, name := range []string{".terraformrc", ".tofurc"} {
		testutil.Check(t, os.WriteFile(filepath.Join(home, name), []byte("provider_installation {}"), 0o600))
	}
	for named, want := range map[string]int{"": 2, ".tofurc": 1, "missing": 0} {
		env := environ.Environment{Dir: home, Vars: environ.Vars{"HOME=" + home, "TF_CLI_CONFIG_FILE=" + named}}
		if got := Ignored(env, home); len(got) != want {
			t.Errorf("%q: got %v", named, got)
		}
	}
}
