// Package yamlutil reads the YAML that users and plugins give us, within limits.
package yamlutil

import (
	"errors"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	// maxDepth is several times that of the deepest CRDs in use.
	maxDepth = 200
	// nodeSize is about what one value costs in memory, apart from its text.
	nodeSize = 64
)

// ErrLimit is wrapped by the error for a text that is past a limit.
var ErrLimit = errors.New("its YAML")

var errTooDeep = fmt.Errorf("%w is nested more than %d levels deep", ErrLimit, maxDepth)

// Check applies Read's limits to a text that another parser is to read. Text that is not YAML passes, for that one to refuse.
func Check(text string, limit int) error {
	// Most kubeconfigs have no way to pass a limit, and every call would pay for parsing them twice.
	aliases := strings.Contains(text, "&") && strings.Contains(text, "*")
	if !aliases && strings.Count(text, "[")+strings.Count(text, "{")+strings.Count(text, "- -") < maxDepth {
		return nil
	}
	var root yaml.Node
	_ = yaml.Unmarshal([]byte(text), &root) // a failure leaves root empty
	return newBudget(limit).spend(&root, 0, false)
}

// A budget is what the aliases of one text may still add to it. The parsers copy a value for each alias of it.
type budget struct{ limit, left int }

func newBudget(limit int) *budget { return &budget{limit, limit} }

// spend visits node as it would be written out. The depth also ends an anchor that holds itself.
func (b *budget) spend(node *yaml.Node, depth int, aliased bool) error {
	if node.Alias != nil {
		node, aliased = node.Alias, true
	}
	if aliased {
		b.left -= nodeSize + len(node.Value)
	}
	switch {
	case depth > maxDepth:
		return errTooDeep
	case b.left < 0:
		return fmt.Errorf("%w aliases make it larger than %d MiB", ErrLimit, b.limit>>20)
	}
	for _, child := range node.Content {
		if err := b.spend(child, depth+1, aliased); err != nil {
			return err
		}
	}
	return nil
}
