//go:build unix

package e2e

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestTheCloudsAndSourcesExamplesAreValid(t *testing.T) {
	t.Parallel()
	for _, example := range []string{"eks", "private-eks", "aks", "gke", "oidc", "vault", "certificate"} {
		providerProject(t, "terraform", example).init().tf("validate").ok()
	}
}

// A block is whole if it names its providers.
func TestTheWholeConfigurationsInTheDocsAreValid(t *testing.T) {
	t.Parallel()
	whole := 0
	for _, path := range append(filesUnder(filepath.Join(repo, "docs")), filepath.Join(repo, "README.md")) {
		for _, block := range regexp.MustCompile("(?ms)^```hcl\n(.*?)^```").FindAllStringSubmatch(contents(path), -1) {
			if !strings.Contains(block[1], "required_providers") {
				continue
			}
			whole++
			t.Run(filepath.Base(path), func(t *testing.T) {
				p := providerProject(t, "terraform", "../") // beside modules/
				p.write("main.tf", block[1])
				p.init().tf("validate").ok()
			})
		}
	}
	if whole == 0 {
		t.Error("no whole configuration was found")
	}
}
