package wiring

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// An Origin is where the value of an attribute comes from.
type Origin struct {
	// Objects are resources of any mode, the root module's variables, and calls of modules that are not installed.
	Objects []Object
	// Expressions are the attribute's own, and those of the local values, variables and outputs on the way.
	Expressions []hcl.Expression
}

// Origin follows attributes of this module through local values, variables and outputs.
func (m *Module) Origin(attributes ...*hcl.Attribute) Origin {
	var origin Origin
	seen := map[Object]bool{}
	var visit func(Object)
	follow := func(in *Module, attribute *hcl.Attribute) {
		if attribute != nil {
			origin.Expressions = append(origin.Expressions, asNative(attribute.Expr))
		}
		for _, o := range in.References(attribute) {
			visit(o)
		}
	}
	visit = func(o Object) {
		if seen[o] {
			return
		}
		seen[o] = true
		switch {
		case o.Type == "local" || o.Type == "output":
			follow(o.In, o.Attributes["value"])
		case o.Type == "variable" && o.In.Parent != nil:
			follow(o.In.Parent, o.In.Call.Attributes[o.Labels[0]])
		case o.Child() != nil:
			for _, block := range o.Child().Blocks {
				if block.Type == "output" {
					visit(Object{block, o.Child()})
				}
			}
		default:
			origin.Objects = append(origin.Objects, o)
		}
	}
	for _, attribute := range attributes {
		follow(m, attribute)
	}
	return origin
}

// Has reports whether one of the objects has this type and, unless label is empty, first label.
func (o Origin) Has(blockType, label string) bool {
	return slices.ContainsFunc(o.Objects, func(object Object) bool {
		return object.Is(blockType, label) || label == "" && object.Type == blockType
	})
}

// The data sources and ephemeral resources that give a cloud's token, which expires within the hour.
const (
	EKSToken          = "aws_eks_cluster_auth"
	GoogleToken       = "google_client_config"
	ImpersonatedToken = "google_service_account_access_token"
)

// ShortToken returns the first object that gives such a token, if there is one.
func (o Origin) ShortToken() (Object, bool) {
	for _, object := range o.Objects {
		if object.isResource() && slices.Contains([]string{EKSToken, GoogleToken, ImpersonatedToken}, object.Labels[0]) {
			return object, true
		}
	}
	return Object{}, false
}

// ReadsFile reports whether a function on the way reads a file.
func (o Origin) ReadsFile() bool {
	return o.hasNode(func(node hclsyntax.Node) bool {
		call, ok := node.(*hclsyntax.FunctionCallExpr)
		return ok && strings.Contains(call.Name, "file")
	})
}

// MayBeUnset reports whether the text shows a way for the value to be null or empty, as `enabled ? value : null` does.
func (o Origin) MayBeUnset() bool {
	unsetByDefault := func(object Object) bool {
		return object.Type == "variable" && object.Attributes["default"] != nil && isEmptyConstant(object.Attributes["default"].Expr)
	}
	return slices.ContainsFunc(o.Objects, unsetByDefault) || o.hasNode(func(node hclsyntax.Node) bool {
		switch node := node.(type) {
		case *hclsyntax.LiteralValueExpr:
			return isEmptyConstant(node)
		case *hclsyntax.FunctionCallExpr:
			return node.Name == "one" // which gives null for a resource with count = 0
		}
		return false
	})
}

func (o Origin) hasNode(matches func(hclsyntax.Node) bool) (found bool) {
	for _, expr := range o.Expressions {
		walk(expr, func(node hclsyntax.Node) { found = found || matches(node) })
	}
	return found
}
