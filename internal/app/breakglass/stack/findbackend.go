package stack

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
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
	var primary, overrides []string
	for _, entry := range entries {
		name := strings.TrimSuffix(entry.Name(), ".json")
		extension := path.Ext(name)
		if entry.IsDir() || strings.HasPrefix(name, ".") || extension != ".tf" && extension != ".tofu" {
			continue
		}
		stem := strings.TrimSuffix(name, extension)
		if stem == "override" || strings.HasSuffix(stem, "_override") {
			overrides = append(overrides, entry.Name())
		} else {
			primary = append(primary, entry.Name())
		}
	}
	for _, name := range slices.Backward(slices.Concat(primary, overrides)) {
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
	file, _ := parseHCL(name, text)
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
