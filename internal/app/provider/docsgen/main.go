// Command docsgen writes the provider's pages, in the registries' format, from
// its schema. Run it from the root of the repository with `make generate`.
package main

import (
	"context"
	_ "embed" // for the template
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/template"

	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/kubemint/kubemint/internal/app/provider"
	"github.com/kubemint/kubemint/internal/base/environ"
)

const folder = "docs/registry"

//go:embed page.md.tmpl
var pageTemplate string

type page struct {
	Title, Description string
	Sections           []section
}

type section struct {
	Title      string
	Attributes []attribute
}

type attribute struct{ Name, Type, Description string }

func main() {
	err := writeAll()
	if err != nil {
		fmt.Fprintln(os.Stderr, "docsgen:", err)
		os.Exit(1)
	}
}

func writeAll() error {
	files, err := render()
	if err != nil {
		return err
	}
	for path, content := range files {
		err := os.MkdirAll(filepath.Dir(path), 0o755)
		if err == nil {
			err = os.WriteFile(path, []byte(content), 0o644)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// render returns the content of each page by its path.
func render() (map[string]string, error) {
	server := providerserver.NewProtocol6(provider.New("", environ.Environment{}))()
	schemas, err := server.GetProviderSchema(context.Background(), &tfprotov6.GetProviderSchemaRequest{})
	if err != nil {
		return nil, err
	}
	if len(schemas.Diagnostics) > 0 {
		return nil, fmt.Errorf("the schema is invalid: %s", schemas.Diagnostics[0].Detail)
	}
	pages := map[string]page{"index": pageOf("kubemint Provider", schemas.Provider)}
	add := func(dir, kind string, byName map[string]*tfprotov6.Schema) {
		for name, schema := range byName {
			pages[dir+"/"+strings.TrimPrefix(name, "kubemint_")] = pageOf(name+" ("+kind+")", schema)
		}
	}
	add("resources", "Resource", schemas.ResourceSchemas)
	add("data-sources", "Data Source", schemas.DataSourceSchemas)
	add("ephemeral-resources", "Ephemeral Resource", schemas.EphemeralResourceSchemas)

	layout, err := template.New("").Parse(pageTemplate)
	if err != nil {
		return nil, err
	}
	files := map[string]string{}
	for name, p := range pages {
		var text strings.Builder
		err := layout.Execute(&text, p)
		if err != nil {
			return nil, err
		}
		files[folder+"/"+name+".md"] = text.String()
	}
	return files, nil
}

func pageOf(title string, schema *tfprotov6.Schema) page {
	p := page{Title: title, Description: schema.Block.Description}
	for _, name := range []string{"Required", "Optional", "Read-Only"} {
		s := section{Title: name}
		for _, a := range schema.Block.Attributes {
			if sectionOf(a) == name {
				s.Attributes = append(s.Attributes, attribute{Name: a.Name, Type: typeOf(a), Description: a.Description})
			}
		}
		p.Sections = append(p.Sections, s)
	}
	for _, block := range schema.Block.BlockTypes {
		s := section{Title: "The `" + block.TypeName + "` block"}
		for _, a := range block.Block.Attributes {
			s.Attributes = append(s.Attributes, attribute{Name: a.Name, Type: typeOf(a), Description: a.Description})
		}
		p.Sections = append(p.Sections, s)
	}
	p.Sections = slices.DeleteFunc(p.Sections, func(s section) bool { return len(s.Attributes) == 0 })
	return p
}

func sectionOf(a *tfprotov6.SchemaAttribute) string {
	switch {
	case a.Required:
		return "Required"
	case a.Optional:
		return "Optional"
	}
	return "Read-Only"
}

func typeOf(a *tfprotov6.SchemaAttribute) string {
	name := typeName(a.ValueType())
	if a.Sensitive {
		name += ", Sensitive"
	}
	return name
}

func typeName(t tftypes.Type) string {
	switch t := t.(type) {
	case tftypes.List:
		return "List of " + typeName(t.ElementType)
	case tftypes.Map:
		return "Map of " + typeName(t.ElementType)
	case tftypes.Object:
		return "Object"
	}
	return strings.TrimSuffix(strings.TrimPrefix(t.String(), "tftypes."), "PseudoType")
}
