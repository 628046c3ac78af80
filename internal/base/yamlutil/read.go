package yamlutil

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// A Document is one document of a stream, in JSON with its keys sorted.
type Document struct {
	Line int
	JSON json.RawMessage
}

// Read returns the documents in a stream of YAML or JSON, but for the empty ones. Aliases may add
// limit bytes to it. The text may hold secrets, so an error gives a line and quotes nothing.
func Read(content string, limit int) (documents []Document, err error) {
	content = strings.TrimPrefix(content, "\ufeff")
	if documents, err := readJSON(content); err == nil || errors.Is(err, ErrLimit) {
		return documents, err
	}
	// The parser refuses this directive, although it reads what follows.
	content = regexp.MustCompile(`(?m)^%YAML 1\.2\b`).ReplaceAllString(unindent(content), "%YAML 1.1")
	decoder, left := yaml.NewDecoder(strings.NewReader(content)), newBudget(limit)
	for {
		var root yaml.Node
		if err := decoder.Decode(&root); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, syntaxError(err)
		}
		node := root.Content[0]
		if err := cmp.Or(left.spend(node, 0, false), checkKeys(node)); err != nil {
			return nil, fmt.Errorf("line %d: %w", node.Line, err)
		}
		data, err := json.Marshal(valueOf(node))
		if err != nil {
			return nil, fmt.Errorf("line %d: the document has a number that JSON cannot hold", node.Line)
		}
		if string(data) != "null" {
			documents = append(documents, Document{node.Line, data})
		}
	}
}

// readJSON takes values that follow each other with no ---, as jq prints them.
func readJSON(content string) (documents []Document, err error) {
	decoder := json.NewDecoder(strings.NewReader(content))
	decoder.UseNumber()
	for line, counted := 1, 0; ; {
		start := len(content) - len(strings.TrimLeft(content[decoder.InputOffset():], " \t\r\n"))
		line, counted = line+strings.Count(content[counted:start], "\n"), start
		var value any
		if err := decoder.Decode(&value); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, err
		}
		if depth(value) > maxDepth {
			return nil, fmt.Errorf("line %d: %w", line, errTooDeep)
		}
		if data, _ := json.Marshal(value); value != nil { // it has just been JSON
			documents = append(documents, Document{line, data})
		}
	}
}

func depth(value any) (deepest int) {
	items, _ := value.([]any)
	if object, ok := value.(map[string]any); ok {
		items = slices.Collect(maps.Values(object))
	}
	for _, item := range items {
		deepest = max(deepest, depth(item)+1)
	}
	return deepest
}

// unindent undoes a heredoc's indentation, under which --- would be text.
func unindent(content string) string {
	first := regexp.MustCompile(`(?m)^([ \t]*)\S`).FindStringSubmatch(content)
	if first == nil || first[1] == "" || regexp.MustCompile(`(?m)^[^\s]`).MatchString(content) {
		return content
	}
	return strings.ReplaceAll("\n"+content, "\n"+first[1], "\n")[1:]
}

// syntaxError keeps the line and the parser's own words. Its other errors may quote an anchor's name.
func syntaxError(err error) error {
	if strings.Contains(err.Error(), "exceeded max depth") {
		return errTooDeep
	}
	if match := regexp.MustCompile(`^yaml: (line \d+: .*)`).FindStringSubmatch(err.Error()); match != nil {
		return errors.New("the YAML breaks at " + match[1])
	}
	return errors.New("the YAML breaks on its first line, or has an alias without an anchor")
}

// checkKeys finds two objects that run together. Deeper down, kubectl lets the last key win, and published manifests rely on that.
func checkKeys(node *yaml.Node) error {
	seen := map[string]bool{}
	for i := 0; node.Kind == yaml.MappingNode && i < len(node.Content); i += 2 {
		key := node.Content[i]
		if seen[key.Value] {
			return fmt.Errorf("the key on line %d is there already, so a --- may be missing", key.Line)
		}
		seen[key.Value] = true
	}
	return nil
}

// valueOf reads a node as kubectl does. The library's own decoding refuses a repeated key, in time that grows with the square of the keys.
func valueOf(node *yaml.Node) any {
	switch node.Kind {
	case yaml.AliasNode:
		return valueOf(node.Alias)
	case yaml.SequenceNode:
		items := make([]any, len(node.Content))
		for i, item := range node.Content {
			items[i] = valueOf(item)
		}
		return items
	case yaml.MappingNode:
		return objectOf(node)
	}
	// Kubernetes reads YAML 1.1, which has more words for true and false, and keeps a date as text.
	var truth bool
	if node.Style == 0 && node.ShortTag() == "!!str" && len(node.Value) <= 3 && node.Decode(&truth) == nil {
		return truth
	}
	var value any
	if tag := node.ShortTag(); tag == "!!str" || tag == "!!timestamp" || node.Decode(&value) != nil {
		return node.Value
	}
	return value
}

func objectOf(node *yaml.Node) map[string]any {
	object := map[string]any{}
	for pair := range slices.Chunk(node.Content, 2) {
		value := valueOf(pair[1])
		if pair[0].ShortTag() != "!!merge" {
			object[fmt.Sprint(valueOf(pair[0]))] = value
			continue
		}
		sources, several := value.([]any)
		if !several {
			sources = []any{value}
		}
		for _, source := range slices.Backward(sources) {
			merged, _ := source.(map[string]any)
			maps.Copy(object, merged)
		}
	}
	return object
}
