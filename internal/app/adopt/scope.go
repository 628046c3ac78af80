package adopt

import (
	"cmp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/kubemint/kubemint/internal/app/wiring"
)

// maxDepth ends a loop of references, which the engine would refuse.
const maxDepth = 6

// A scope rewrites expressions from other blocks, so that they mean the same in a provider block of the root module.
type scope struct {
	// forEach is the text of that provider block's for_each, and sameEach says that the other block has the same.
	forEach  string
	sameEach bool
	// iterator is the name of the dynamic block that is becoming a `for key, value` expression.
	iterator string
}

func scopeOf(provider wiring.Object) scope {
	if attribute := provider.Attributes["for_each"]; attribute != nil {
		return scope{forEach: textOf(provider.In, attribute.Expr)}
	}
	return scope{}
}

// enter says that the next expressions are those of another provider's block.
func (s *scope) enter(provider wiring.Object) {
	s.sameEach = s.forEach != "" && s.forEach == scopeOf(provider).forEach
}

// textOf returns an expression of m as it is written, with its later lines indented as if the first were not.
func textOf(m *wiring.Module, expr hcl.Expression) string {
	f := file(m.Files[expr.Range().Filename])
	return unindented(f.slice(expr.Range()), f.indentAt(expr.Range()))
}

// inRoot returns the text of an expression of m for the root module. In a called module, it puts the caller's values in place of variables.
func (s *scope) inRoot(m *wiring.Module, expr hcl.Expression, depth int) (string, bool) {
	text := textOf(m, expr)
	// Parsed again, so that the ranges are those of text. A heredoc needs the line's end.
	parsed, problems := hclsyntax.ParseExpression([]byte(text+"\n"), "", hcl.InitialPos)
	if problems.HasErrors() || depth > maxDepth {
		return "", false
	}
	references := parsed.Variables()
	slices.SortFunc(references, func(a, b hcl.Traversal) int {
		return cmp.Compare(b.SourceRange().Start.Byte, a.SourceRange().Start.Byte)
	})
	for _, reference := range references {
		at := reference[:min(2, len(reference))].SourceRange()
		replacement, ok := s.reference(m, reference.RootName(), text[at.Start.Byte:at.End.Byte], depth)
		if !ok {
			return "", false
		}
		if replacement != text[at.Start.Byte:at.End.Byte] && m.Parent != nil && at.End.Byte-at.Start.Byte < len(text) {
			replacement = "(" + replacement + ")"
		}
		text = text[:at.Start.Byte] + replacement + text[at.End.Byte:]
	}
	return text, true
}

// reference rewrites the first two names of a reference, such as var.region.
func (s *scope) reference(m *wiring.Module, root, address string, depth int) (string, bool) {
	switch {
	case root == s.iterator:
		return strings.CutPrefix(address, root+".")
	case root == "each", root == "count":
		return address, s.sameEach && depth == 0
	case m.Parent == nil:
		return address, true
	}
	o, _ := m.Find(address)
	switch {
	case o.Block == nil:
		return "", false
	case o.Type == "local":
		return s.inRoot(m, o.Attributes["value"].Expr, depth+1)
	case o.Type == "variable" && m.Call.Attributes[o.Labels[0]] != nil:
		return s.inRoot(m.Parent, m.Call.Attributes[o.Labels[0]].Expr, depth+1)
	case o.Type == "variable" && o.Attributes["default"] != nil:
		return s.inRoot(m, o.Attributes["default"].Expr, depth+1)
	}
	return "", false
}
