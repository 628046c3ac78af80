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
	// ReadsFile says that a function on the way reads a file.
	ReadsFile bool
}

// Has reports whether one of the objects has this type and, unless label is empty, first label.
func (o Origin) Has(blockType, label string) bool {
	return slices.ContainsFunc(o.Objects, func(object Object) bool {
		return object.Is(blockType, label) || label == "" && object.Type == blockType
	})
}

// ShortToken returns the reader of a cloud's token that expires within the hour, if there is one.
func (o Origin) ShortToken() (Object, bool) {
	for _, object := range o.Objects {
		if object.isResource() && slices.Contains([]string{"aws_eks_cluster_auth", "google_client_config"}, object.Labels[0]) {
			return object, true
		}
	}
	return Object{}, false
}

// RenewingSource says what to write in the kubemint provider block in place of a ShortToken.
func RenewingSource(token Object) string {
	if token.Labels[0] == "google_client_config" {
		return `In the kubemint provider block, replace token with credential_source = "gke". ` +
			"If the google provider has credentials or impersonates, set `credentials` or `impersonate` to match."
	}
	return "In the kubemint provider block, replace token with cluster_name and region. " +
		"If the aws provider has a profile or assumes a role, set `profile` or `role_arn` to match."
}

// Origin follows attributes of this module through local values, variables and outputs.
func (m *Module) Origin(attributes ...*hcl.Attribute) Origin {
	var origin Origin
	seen := map[Object]bool{}
	var visit func(Object)
	follow := func(in *Module, attribute *hcl.Attribute) {
		origin.ReadsFile = origin.ReadsFile || attribute != nil && readsFile(attribute.Expr)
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

func readsFile(expr hcl.Expression) (reads bool) {
	syntax, native := expr.(hclsyntax.Expression)
	if !native {
		return true // JSON's templates cannot be searched
	}
	_ = hclsyntax.VisitAll(syntax, func(node hclsyntax.Node) hcl.Diagnostics {
		call, ok := node.(*hclsyntax.FunctionCallExpr)
		reads = reads || ok && strings.Contains(call.Name, "file")
		return nil
	})
	return reads
}
