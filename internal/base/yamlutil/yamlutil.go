// Package yamlutil guards the YAML parsers, which copy a string for each alias of it.
package yamlutil

import (
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"
)

// CheckAliases fails if the text, with its aliases written out, would hold more than limit bytes.
// Text that is not YAML passes, for its parser to refuse.
func CheckAliases(text string, limit int) error {
	var root yaml.Node
	if strings.Contains(text, "&") && strings.Contains(text, "*") {
		_ = yaml.Unmarshal([]byte(text), &root) // a failure leaves root empty
	}
	if size(&root, map[*yaml.Node]int{}, limit) > limit {
		return fmt.Errorf("its YAML aliases make it larger than %d MiB", limit>>20)
	}
	return nil
}

// size stops counting just above limit.
func size(node *yaml.Node, known map[*yaml.Node]int, limit int) int {
	if node.Alias != nil {
		node = node.Alias
	}
	if total, ok := known[node]; ok {
		return total
	}
	if node.Anchor != "" {
		known[node] = limit + 1 // until it is counted: a node that holds itself has no end
	}
	total := 1 + len(node.Value)
	for _, child := range node.Content {
		total = min(total+size(child, known, limit), limit+1)
	}
	if node.Anchor != "" {
		known[node] = total
	}
	return total
}
