package stack

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/kubemint/kubemint/internal/app/wiring"
)

type backendBlock struct {
	kind, file string
	// settings are unknown where they are not constants.
	settings map[string]cty.Value
}

// findBackend returns the backend that an engine would use in dir. Mistakes in
// the files are left for init to report.
func findBackend(source *os.Root, dir string) (backendBlock, error) {
	entries, err := fs.ReadDir(source.FS(), filepath.ToSlash(dir))
	if err != nil {
		return backendBlock{}, err
	}
	// The runner may have either engine. Its current images have OpenTofu, so that one's files are searched first.
	names := slices.Concat(wiring.FileNames(entries, false))
	names = append(names, slices.Concat(wiring.FileNames(entries, true))...)
	for _, name := range slices.Backward(names) {
		text, err := readFile(source, filepath.Join(dir, name))
		if err != nil {
			return backendBlock{}, err
		}
		if block, found := backendIn(name, text); found {
			return block, nil
		}
	}
	return backendBlock{kind: "local"}, nil
}

func backendIn(name string, text []byte) (backendBlock, bool) {
	file, _ := wiring.Parse(name, text)
	for _, terraform := range blocks(file, hcl.BlockHeaderSchema{Type: "terraform"}) {
		backend := hcl.BlockHeaderSchema{Type: "backend", LabelNames: []string{"type"}}
		found := blocks(terraform.Body, backend, hcl.BlockHeaderSchema{Type: "cloud"})
		if len(found) == 0 {
			continue
		}
		block := backendBlock{kind: found[0].Type, file: name, settings: settingsIn(found[0].Body)}
		if labels := found[0].Labels; len(labels) > 0 {
			block.kind = labels[0]
		}
		return block, true
	}
	return backendBlock{}, false
}

func settingsIn(body hcl.Body) map[string]cty.Value {
	settings := map[string]cty.Value{}
	attributes, _ := body.JustAttributes()
	for key, attribute := range attributes {
		value, problems := attribute.Expr.Value(nil)
		if problems.HasErrors() {
			value = cty.DynamicVal
		}
		settings[key] = value
	}
	return settings
}

func blocks(body hcl.Body, headers ...hcl.BlockHeaderSchema) hcl.Blocks {
	content, _, _ := body.PartialContent(&hcl.BodySchema{Blocks: headers})
	return content.Blocks
}
