package wiring

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// An Object is a block in one call of its module. The zero value stands for none.
type Object struct {
	*Block
	In *Module
}

// Find returns the module's block with this address.
func (m *Module) Find(address string) (Object, bool) {
	block := m.byAddress[address]
	if block == nil {
		return Object{}, false
	}
	return Object{block, m}, true
}

// Objects returns the blocks of the module and of all that it calls.
func (m *Module) Objects() (all []Object) {
	for _, block := range m.Blocks {
		o := Object{block, m}
		all = append(all, o)
		if child := o.Child(); child != nil {
			all = append(all, child.Objects()...)
		}
	}
	return all
}

// Child returns the module that o calls, or nil.
func (o Object) Child() *Module {
	if o.Type != "module" {
		return nil
	}
	return o.In.children[o.Labels[0]]
}

// Name is the address from the root module.
func (o Object) Name() string {
	if o.In.Parent == nil {
		return o.Address()
	}
	return o.In.call().Name() + "." + o.Address()
}

func (m *Module) call() Object { return Object{m.Call, m.Parent} }

// References returns the objects that an attribute of this module names.
func (m *Module) References(attribute *hcl.Attribute) []Object {
	if attribute == nil {
		return nil
	}
	expr := asNative(attribute.Expr)
	traversals := expr.Variables()
	if attribute.Name == "depends_on" && len(traversals) == 0 { // in JSON, its entries are plain strings
		entries, _ := hcl.ExprList(attribute.Expr)
		for _, entry := range entries {
			traversal, _ := hcl.AbsTraversalForExpr(entry)
			traversals = append(traversals, traversal)
		}
	}
	var objects []Object
	rest := afterIndexes(expr)
	for _, traversal := range traversals {
		names := namesIn(slices.Concat(traversal, rest[traversal.SourceRange()]))
		if o, ok := m.resolve(names); ok {
			objects = append(objects, o)
		}
	}
	return objects
}

// afterIndexes returns what follows each computed index or splat, by the range of the reference before it.
// HCL reports module.a[each.key].ref as module.a alone, which would stand for all of that module's outputs.
func afterIndexes(expr hcl.Expression) map[hcl.Range]hcl.Traversal {
	rest := map[hcl.Range]hcl.Traversal{}
	walk(expr, func(node hclsyntax.Node) {
		switch node := node.(type) {
		case *hclsyntax.RelativeTraversalExpr:
			if index, ok := node.Source.(*hclsyntax.IndexExpr); ok {
				rest[index.Collection.Range()] = node.Traversal
			}
		case *hclsyntax.SplatExpr:
			if each, ok := node.Each.(*hclsyntax.RelativeTraversalExpr); ok {
				rest[node.Source.Range()] = each.Traversal
			}
		}
	})
	return rest
}

// asNative parses a JSON string as the template that it is. It returns any other expression unchanged.
func asNative(expr hcl.Expression) hcl.Expression {
	if _, native := expr.(hclsyntax.Expression); native || Constant(expr) == "" {
		return expr
	}
	template, problems := hclsyntax.ParseTemplate([]byte(Constant(expr)), expr.Range().Filename, expr.Range().Start)
	if problems.HasErrors() {
		return expr
	}
	return template
}

// walk visits every node of an expression. One that is written in JSON has none.
func walk(expr hcl.Expression, visit func(hclsyntax.Node)) {
	if syntax, native := expr.(hclsyntax.Expression); native {
		_ = hclsyntax.VisitAll(syntax, func(node hclsyntax.Node) hcl.Diagnostics {
			visit(node)
			return nil
		})
	}
}

func (m *Module) resolve(names []string) (Object, bool) {
	length := 2
	if len(names) > 0 && (names[0] == "data" || names[0] == "ephemeral") {
		length = 3
	}
	if len(names) < length {
		return Object{}, false
	}
	o, ok := m.Find(strings.Join(names[:length], "."))
	if ok && o.Child() != nil && len(names) > length {
		return o.Child().Find("output." + names[length])
	}
	return o, ok
}

// Provider returns the provider block that a resource of any mode uses.
func (o Object) Provider() (Object, bool) {
	name, _, _ := strings.Cut(o.Labels[0], "_")
	if attribute := o.Attributes["provider"]; attribute != nil {
		name = dotted(attribute.Expr)
	}
	return o.In.providerNamed(name)
}

// users are the objects, in a module and in all that it calls, that may use a provider block.
type users struct {
	resources map[Object][]Object // by their provider block
	// unseen are the calls of modules that are not installed.
	unseen []Object
}

func (m *Module) findUsers() users {
	found := users{resources: map[Object][]Object{}}
	for _, o := range m.Objects() {
		switch {
		case o.isResource():
			provider, _ := o.Provider()
			found.resources[provider] = append(found.resources[provider], o)
		case o.Type == "module" && o.Child() == nil:
			found.unseen = append(found.unseen, o)
		}
	}
	return found
}

// providers returns the provider blocks that a module which is not installed may
// use: those that it is passed, and the default one of the given name.
func (o Object) providers(defaultName string) (providers []Object) {
	names := []string{defaultName}
	if passed := o.Attributes["providers"]; passed != nil {
		for _, outer := range entriesOf(passed.Expr) {
			names = append(names, dotted(outer))
		}
	}
	for _, name := range names {
		provider, _ := o.In.providerNamed(name)
		providers = append(providers, provider)
	}
	return providers
}

// providerNamed returns the block that m means by a name such as helm.east, which may be one of its callers'.
func (m *Module) providerNamed(name string) (Object, bool) {
	for ; ; m = m.Parent {
		provider, ok := m.Find("provider." + name)
		if m.Parent == nil || ok && !provider.isEmpty() {
			return provider, ok
		}
		if passed := m.Call.Attributes["providers"]; passed != nil {
			if outer := entriesOf(passed.Expr)[name]; outer != nil {
				name = dotted(outer)
			}
		}
	}
}

// isEmpty holds for the provider block with which an older module only asks for its caller's.
func (b *Block) isEmpty() bool {
	return !slices.ContainsFunc(b.AllAttributes(), func(a *hcl.Attribute) bool { return a.Name != "alias" && a.Name != "version" })
}

// dependencies returns what the engine evaluates just before o. A module call stands for all that is in the module.
func (o Object) dependencies() (before []Object) {
	for m := o.In; m.Parent != nil; m = m.Parent {
		for _, name := range []string{"depends_on", "count", "for_each"} {
			before = append(before, m.Parent.References(m.Call.Attributes[name])...)
		}
	}
	if o.Type == "variable" {
		if o.In.Parent != nil {
			before = append(before, o.In.Parent.References(o.In.Call.Attributes[o.Labels[0]])...)
		}
		return before
	}
	for _, attribute := range o.AllAttributes() {
		before = append(before, o.In.References(attribute)...)
	}
	if child := o.Child(); child != nil {
		for _, block := range child.Blocks {
			before = append(before, Object{block, child})
		}
	}
	if o.isResource() {
		if provider, ok := o.Provider(); ok {
			before = append(before, provider)
		}
	}
	return before
}

// A Deferral is a data source that the engine reads only at apply whenever something before it has a change.
type Deferral struct {
	// Data is the data source, or the call of a module that is not installed and so may hold one.
	Data Object
	// Cause is the depends_on or the condition.
	Cause hcl.Range
}

// Deferrals returns the data sources that wait for a change to any object that matches.
func (m *Module) Deferrals(matches func(Object) bool) (deferrals []Deferral) {
	known := map[Object]bool{}
	var reaches func(Object) bool
	reaches = func(o Object) bool {
		if _, seen := known[o]; !seen {
			known[o] = false // ends a cycle
			known[o] = matches(o) || slices.ContainsFunc(o.dependencies(), reaches)
		}
		return known[o]
	}
	for _, o := range m.Objects() {
		if o.Type != "data" && (o.Type != "module" || o.Child() != nil) {
			continue
		}
		// A data source's own depends_on takes a resource by itself, and a module with all that is before it.
		own := func(named Object) bool {
			return matches(named) || (o.Type == "module" || !named.isResource()) && reaches(named)
		}
		if slices.ContainsFunc(o.In.References(o.Attributes["depends_on"]), own) {
			deferrals = append(deferrals, Deferral{o, o.Attributes["depends_on"].Range})
		} else if at, ok := o.condition(); ok && reaches(o) {
			deferrals = append(deferrals, Deferral{o, at})
		} else if at, ok := o.In.dependsOn(reaches); ok {
			deferrals = append(deferrals, Deferral{o, at})
		}
	}
	return deferrals
}

// dependsOn returns the nearest depends_on, on a call that leads to m, that names an object that matches.
func (m *Module) dependsOn(matches func(Object) bool) (hcl.Range, bool) {
	for ; m.Parent != nil; m = m.Parent {
		attribute := m.Call.Attributes["depends_on"]
		if slices.ContainsFunc(m.Parent.References(attribute), matches) {
			return attribute.Range, true
		}
	}
	return hcl.Range{}, false
}
