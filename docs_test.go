package kubemint_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/kubemint/kubemint/internal/testutil"
)

var codeBlock = regexp.MustCompile("(?ms)^ *```(\\w*)\r?\n(.*?)^ *```")

// pages returns the text of each Markdown file by its path.
func pages(t *testing.T) map[string]string {
	texts := map[string]string{}
	testutil.Check(t, filepath.WalkDir(".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != "." && (strings.HasPrefix(entry.Name(), ".") || path == "dist") {
			return fs.SkipDir
		}
		if strings.HasSuffix(path, ".md") {
			texts[path] = string(testutil.Must(os.ReadFile(path))(t))
		}
		return err
	}))
	return texts
}

// anchors returns the names that GitHub gives a page's headings.
func anchors(page string) (names []string) {
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(codeBlock.ReplaceAllString(page, ""), -1) {
		words := regexp.MustCompile(`[^-\w ]`).ReplaceAllString(strings.ToLower(heading[1]), "")
		names = append(names, strings.ReplaceAll(words, " ", "-"))
	}
	for _, explicit := range regexp.MustCompile(`<a id="(.*?)">`).FindAllStringSubmatch(page, -1) {
		names = append(names, explicit[1])
	}
	return names
}

func TestEveryLinkInTheDocsLeadsSomewhere(t *testing.T) {
	texts := pages(t)
	for path, page := range texts {
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`).FindAllStringSubmatch(codeBlock.ReplaceAllString(page, ""), -1) {
			target := path
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(path), link[1])
			}
			if _, err := os.Stat(target); err != nil || link[2] != "" && !slices.Contains(anchors(texts[target]), link[2]) {
				t.Errorf("%s: %s leads nowhere", path, link[0])
			}
		}
	}
}

// The end-to-end tests give the whole configurations among these to `terraform validate`.
func TestTheHCLInTheDocsParses(t *testing.T) {
	for path, page := range pages(t) {
		for _, block := range codeBlock.FindAllStringSubmatch(page, -1) {
			if block[1] != "hcl" && block[1] != "terraform" {
				continue
			}
			if _, problems := hclsyntax.ParseConfig([]byte(block[2]), path, hcl.InitialPos); problems.HasErrors() {
				t.Errorf("%v in:\n%s", problems, block[2])
			}
		}
	}
}
