// Command generate writes the files that derive from the table of keys: the
// reference page, and the modules' variables and outputs. Run it from the root
// of the repository with `make generate`.
package main

import (
	"bytes"
	"embed"
	"fmt"
	"os"
	"strings"
	"text/template"

	"github.com/kubemint/kubemint/internal/app/terraform"
	"github.com/kubemint/kubemint/internal/serve/tunnel"
)

//go:embed templates
var templateFiles embed.FS

func main() {
	if err := writeAll(); err != nil {
		fmt.Fprintln(os.Stderr, "generate:", err)
		os.Exit(1)
	}
}

func writeAll() error {
	files, err := render()
	if err != nil {
		return err
	}
	for path, content := range files {
		if err := os.WriteFile(path, content, 0o644); err != nil {
			return err
		}
	}
	return nil
}

// render returns the content of each generated file by its path.
func render() (map[string][]byte, error) {
	functions := template.FuncMap{"variable": terraform.VariableName, "hcl": hclString}
	templates, err := template.New("").Funcs(functions).ParseFS(templateFiles, "templates/*")
	if err != nil {
		return nil, err
	}
	files := map[string][]byte{}
	var page bytes.Buffer
	if err := templates.ExecuteTemplate(&page, "keys.md.tmpl", terraform.WithReadKeys(tunnel.Schema)); err != nil {
		return nil, err
	}
	files["docs/keys.md"] = page.Bytes()
	for _, m := range modules() {
		for _, name := range m.templates {
			var b bytes.Buffer
			if err := templates.ExecuteTemplate(&b, name+".tmpl", m); err != nil {
				return nil, err
			}
			files["modules/"+m.Name+"/"+strings.TrimPrefix(name, m.Kind+"-")] = b.Bytes()
		}
	}
	return files, nil
}
