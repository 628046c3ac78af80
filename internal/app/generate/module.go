package main

import (
	"fmt"
	"maps"
	"strconv"
	"strings"

	"github.com/kubemint/kubemint/internal/app/terraform"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/cluster/access"
	"github.com/kubemint/kubemint/internal/serve/tunnel"
)

// A module is one folder under modules/.
type module struct {
	Name, Kind string
	Ephemeral  bool

	table     spec.Schema
	defaults  map[string]string // HCL; "" makes the variable required
	templates []string
}

func modules() []module {
	clusters := module{
		Kind:      "cluster",
		table:     access.Schema.For(spec.ClusterModule),
		defaults:  map[string]string{spec.RefuseKey.Name: "true", spec.RequireExecKey.Name: "true"},
		templates: []string{"README.md", "main.tf", "variables.tf", "cluster-outputs.tf", "cluster-empty.kubeconfig"},
	}
	tunnels := module{
		Kind:      "tunnel",
		table:     tunnel.Schema.For(spec.TunnelModule),
		defaults:  map[string]string{spec.WaitKey.Name: `"0"`, tunnel.TargetKey.Name: "", tunnel.PortKey.Name: ""},
		templates: []string{"README.md", "main.tf", "variables.tf", "tunnel-outputs.tf"},
	}
	var all []module
	for _, m := range []module{clusters, tunnels} {
		m.Name = m.Kind
		all = append(all, m)
		m.Name, m.Ephemeral, m.defaults = m.Kind+"-ephemeral", true, maps.Clone(m.defaults)
		m.defaults[access.RequireContextKey.Name] = "true"
		all = append(all, m)
	}
	return all
}

func hclString(text string) string {
	return strings.NewReplacer("${", "$${", "%{", "%%{").Replace(strconv.Quote(text))
}

type variable struct {
	Name, Description, Type, Default string
	Sensitive, Secret                bool
}

// Variables returns the module's variable for each key.
func (m module) Variables() []variable { return m.variables(m.table.Keys()) }

type group struct {
	Title     string
	Variables []variable
}

// Groups returns the variables as the README lists them, without a secret's other two forms.
func (m module) Groups() (groups []group) {
	for _, g := range m.table {
		groups = append(groups, group{g.Title, m.variables(g.Keys)})
	}
	return groups
}

func (m module) variables(keys []spec.Key) []variable {
	var variables []variable
	for _, key := range keys {
		v := variable{
			Name: terraform.VariableName(key.Name), Description: terraform.Description(key),
			Type: key.Type.Terraform, Default: "null", Secret: key.Secret, Sensitive: key.Secret || key.SecretIf != nil || isCollection(key),
		}
		if value, ok := m.defaults[key.Name]; ok {
			v.Default, v.Description = value, key.Help+"."
		}
		variables = append(variables, v)
	}
	return variables
}

func isCollection(k spec.Key) bool {
	return k.Type.Name == spec.List.Name || k.Type.Name == spec.Object.Name
}

// Entries returns the lines of the object that holds the per-call keys, or the others. main.tf adds `after`.
func (m module) Entries(perCall bool) []string {
	var keys []spec.Key
	width := 0
	for _, key := range m.table.Keys() {
		if (key.Scope != 0) == perCall && key.Name != spec.AfterKey.Name {
			keys, width = append(keys, key), max(width, len(key.Name))
		}
	}
	var lines []string
	for _, key := range keys {
		value := "var." + terraform.VariableName(key.Name)
		switch {
		case isCollection(key):
			value = "jsonencode(" + value + ")"
		case key.Name == spec.NameKey.Name:
			value = `var.name == null || var.name == "" ? null : "${var.name}-${replace(terraform.workspace, "/[^-.\\w]/", "_")}"`
		}
		lines = append(lines, fmt.Sprintf("%-*s = %s", width, key.Name, value))
	}
	return lines
}
