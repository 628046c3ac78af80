package adopt

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/kubemint/kubemint/internal/app/wiring"
	"github.com/kubemint/kubemint/internal/base/fsutil"
)

// updateSuites keeps `terraform test` passing. A test file that mocks or replaces the clients has no cluster, and only
// made-up values for the kubemint provider. An empty block for that provider makes it contact nothing.
func (a *adoption) updateSuites(moves []*move) {
	for _, pattern := range []string{"*.tftest.hcl", "*.tofutest.hcl", "tests/*.tftest.hcl", "tests/*.tofutest.hcl"} {
		names, _ := fs.Glob(os.DirFS(a.dir), pattern)
		for _, name := range names {
			a.updateSuite(filepath.FromSlash(name), moves)
		}
	}
}

func (a *adoption) updateSuite(name string, moves []*move) {
	text, _ := fsutil.Read(filepath.Join(a.dir, name))
	parsed, _ := hclsyntax.ParseConfig(text, name, hcl.InitialPos) // a broken suite fails as it did before
	blocks := parsed.Body.(*hclsyntax.Body).Blocks
	declares := func(provider, alias string) bool {
		return slices.ContainsFunc(blocks, func(b *hclsyntax.Block) bool {
			own := b.Body.Attributes["alias"]
			sameAlias := own == nil && alias == "" || own != nil && wiring.Constant(own.Expr) == alias
			return (b.Type == "mock_provider" || b.Type == "provider") && slices.Equal(b.Labels, []string{provider}) && sameAlias
		})
	}
	var added []byte
	for _, t := range a.targets {
		mocked := func(m *move) bool { return m.endpoint == t.endpoint && declares(m.Labels[0], m.Constant("alias")) }
		if !slices.ContainsFunc(moves, mocked) || declares("kubemint", t.alias) {
			continue
		}
		block := "{}"
		if t.alias != "" {
			block = body{entries: t.selectors()}.String()
		}
		added = fmt.Appendf(added, "\n# With no settings, kubemint contacts no cluster.\nprovider \"kubemint\" %s\n", block)
	}
	if added == nil {
		return
	}
	a.Changes = append(a.Changes, Change{Name: name, Old: text, New: slices.Concat(text, []byte(file(text).asAddition(string(added))))})
	for _, run := range blocks {
		if passed := run.Body.Attributes["providers"]; passed != nil && !bytes.Contains(passed.Range().SliceBytes(text), []byte("kubemint")) {
			a.Notes = append(a.Notes, wiring.At(passed.Range(), "This run lists its providers.").Fix("Add kubemint = kubemint to the list."))
		}
	}
}
