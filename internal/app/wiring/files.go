package wiring

import (
	"io/fs"
	"path"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	hcljson "github.com/hashicorp/hcl/v2/json"
)

// FileNames returns the configuration files among a folder's entries, in the order that the engine reads them.
// With openTofu, a .tofu file takes the place of the .tf file of its name.
func FileNames(entries []fs.DirEntry, openTofu bool) (ordinary, overrides []string) {
	present := map[string]bool{}
	for _, entry := range entries {
		present[entry.Name()] = !entry.IsDir() && !strings.HasPrefix(entry.Name(), ".")
	}
	for _, entry := range entries {
		name := entry.Name()
		native := strings.TrimSuffix(name, ".json")
		extension := path.Ext(native)
		stem := strings.TrimSuffix(native, extension)
		shadowed := openTofu && present[stem+".tofu"+name[len(native):]]
		isRead := extension == ".tf" && !shadowed || extension == ".tofu" && openTofu
		switch {
		case !present[name] || !isRead:
		case strings.HasSuffix("_"+stem, "_override"):
			overrides = append(overrides, name)
		default:
			ordinary = append(ordinary, name)
		}
	}
	return ordinary, overrides
}

// Parse reads a file in HCL, or in JSON if its name says so. Beside errors, it returns all that it could read.
func Parse(name string, text []byte) (hcl.Body, hcl.Diagnostics) {
	if strings.HasSuffix(name, ".json") {
		file, problems := hcljson.Parse(text, name)
		return file.Body, problems
	}
	file, problems := hclsyntax.ParseConfig(text, name, hcl.InitialPos)
	return file.Body, problems
}
