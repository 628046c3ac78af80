package mirror

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/fsutil"
)

// Ignored returns a warning for each CLI configuration whose provider_installation block keeps an engine from reading the mirror at dir.
func Ignored(env environ.Environment, dir string) (warnings []error) {
	for _, path := range cliConfigs(env) {
		text, _ := fsutil.ReadText(path) // most of them do not exist
		if !ignores(text, dir) {
			continue
		}
		warnings = append(warnings,
			diagnose.Failure("warning: init will not find the provider, since the provider_installation block in %s leaves it out", path).
				Fix("Add this to that block, and exclude \"kubemint/kubemint\" from its direct block:\n"+
					"filesystem_mirror { path = %q }", dir))
	}
	return warnings
}

// cliConfigs returns the files that Terraform or OpenTofu may read.
func cliConfigs(env environ.Environment) []string {
	if named := cmp.Or(env.Vars.Get("TF_CLI_CONFIG_FILE"), env.Vars.Get("TERRAFORM_CONFIG")); named != "" {
		return []string{env.Abs(named)}
	}
	var paths []string
	for _, pattern := range []string{
		"$HOME/.terraformrc", "$HOME/.tofurc", "$HOME/.terraform.d/*.tfrc*", "$XDG_CONFIG_HOME/opentofu/tofurc",
		"$APPDATA/terraform.rc", "$APPDATA/tofu.rc", "$APPDATA/terraform.d/*.tfrc*",
	} {
		found, _ := filepath.Glob(os.Expand(pattern, env.Vars.Get))
		paths = append(paths, found...)
	}
	return paths
}

// ignores reads with patterns, because these files are HCL 1, which the HCL 2 parser refuses.
func ignores(config, dir string) bool {
	const quoted = `"(?:[^"\\\n]|\\.)*"`
	// Strings are matched too, so that the "/*" in a provider's pattern starts no comment.
	config = regexp.MustCompile(`(`+quoted+`)|#.*|//.*|(?s:/\*.*?\*/)`).ReplaceAllString(config, "$1")
	for _, block := range regexp.MustCompile(`filesystem_mirror[^{]*\{[^}]*\}`).FindAllString(config, -1) {
		path := regexp.MustCompile(`path"?\s*[=:]\s*(` + quoted + `)`).FindStringSubmatch(block)
		include := regexp.MustCompile(`include"?\s*[=:][^\]]*`).FindString(block)
		admitted := include == "" || strings.Contains(include, "kubemint/") || strings.Contains(include, `*/*"`)
		if path == nil || !admitted {
			continue
		}
		if folder, _ := strconv.Unquote(path[1]); fsutil.Same(folder, dir) {
			return false
		}
	}
	return strings.Contains(config, "provider_installation")
}
