package wiring

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// A Block is a block of a configuration. Each local value counts as one, of type "local", with the attribute "value".
type Block struct {
	Type       string
	Labels     []string
	Header     hcl.Range
	Attributes hcl.Attributes
	Blocks     []*Block
	// Syntax is nil for a block that is written in JSON.
	Syntax *hclsyntax.Block
	// Overridden says that an override file has added to the block.
	Overridden bool
}

func newBlock(b *hcl.Block) *Block {
	block := &Block{Type: b.Type, Labels: b.Labels, Header: b.DefRange}
	// This also complains of nested blocks, which are read below. In JSON they are attributes.
	block.Attributes, _ = b.Body.JustAttributes()
	body, native := b.Body.(*hclsyntax.Body)
	if !native {
		return block
	}
	for _, nested := range body.Blocks {
		block.Blocks = append(block.Blocks, nativeBlock(nested))
	}
	return block
}

func nativeBlock(syntax *hclsyntax.Block) *Block {
	block := newBlock(syntax.AsHCLBlock())
	block.Syntax = syntax
	return block
}

// Address is the name by which expressions refer to the block. Providers and outputs get one of the same form.
func (b *Block) Address() string {
	name := strings.Join(b.Labels, ".")
	switch b.Type {
	case "resource":
		return name
	case "variable":
		return "var." + name
	case "provider":
		return strings.TrimSuffix("provider."+name+"."+b.Constant("alias"), ".")
	}
	return b.Type + "." + name
}

// Is reports whether the block has this type and first label.
func (b *Block) Is(blockType, label string) bool {
	return b.Type == blockType && len(b.Labels) > 0 && b.Labels[0] == label
}

func (b *Block) isResource() bool {
	return b.Type == "resource" || b.Type == "data" || b.Type == "ephemeral"
}

// Constant returns an attribute's value as text, or "" if it is missing or no constant.
func (b *Block) Constant(name string) string {
	attribute := b.Attributes[name]
	if attribute == nil {
		return ""
	}
	return Constant(attribute.Expr)
}

// Constant returns the text of a constant string or boolean, and otherwise "".
func Constant(expr hcl.Expression) string {
	value, problems := expr.Value(nil)
	switch {
	case problems.HasErrors() || !value.IsKnown() || value.IsNull():
		return ""
	case value.Type() == cty.String:
		return value.AsString()
	case value.RawEquals(cty.True):
		return "true"
	case value.RawEquals(cty.False):
		return "false"
	}
	return ""
}

// Nested returns the blocks of one type inside b.
func (b *Block) Nested(blockType string) []*Block {
	return slices.DeleteFunc(slices.Clone(b.Blocks), func(nested *Block) bool { return nested.Type != blockType })
}

// AllAttributes returns the attributes of the block and of those inside it, in the order of their lines.
func (b *Block) AllAttributes() []*hcl.Attribute {
	all := slices.Collect(maps.Values(b.Attributes))
	for _, nested := range b.Blocks {
		all = append(all, nested.AllAttributes()...)
	}
	slices.SortFunc(all, func(x, y *hcl.Attribute) int { return cmp.Compare(x.Range.Start.Byte, y.Range.Start.Byte) })
	return all
}

// condition returns where the block's first precondition or postcondition is.
func (b *Block) condition() (hcl.Range, bool) {
	for _, lifecycle := range b.Nested("lifecycle") {
		if len(lifecycle.Blocks) > 0 {
			return lifecycle.Blocks[0].Header, true
		}
	}
	if lifecycle := b.Attributes["lifecycle"]; lifecycle != nil {
		entries := entriesOf(lifecycle.Expr)
		return lifecycle.Range, entries["precondition"] != nil || entries["postcondition"] != nil
	}
	return hcl.Range{}, false
}

// entriesOf returns the values of an object that is written out, by key. A key may be a name such as helm.east.
func entriesOf(expr hcl.Expression) map[string]hcl.Expression {
	entries := map[string]hcl.Expression{}
	pairs, _ := hcl.ExprMap(expr)
	for _, pair := range pairs {
		entries[cmp.Or(dotted(pair.Key), Constant(pair.Key))] = pair.Value
	}
	return entries
}

// dotted returns the names in an expression such as helm.east, without any index.
func dotted(expr hcl.Expression) string {
	if indexed, ok := expr.(*hclsyntax.IndexExpr); ok {
		expr = indexed.Collection
	}
	traversal, _ := hcl.AbsTraversalForExpr(expr)
	return strings.Join(namesIn(traversal), ".")
}

func namesIn(traversal hcl.Traversal) (names []string) {
	for _, step := range traversal {
		switch step := step.(type) {
		case hcl.TraverseRoot:
			names = append(names, step.Name)
		case hcl.TraverseAttr:
			names = append(names, step.Name)
		}
	}
	return names
}
