package wrap

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// A document is YAML or JSON text, changed by edits at its nodes' positions so that all else keeps its bytes.
type document struct {
	text       string
	root       *yaml.Node
	lineStarts []int
	edits      []edit
}

// An edit replaces text[from:to].
type edit struct {
	from, to int
	text     string
}

func parse(text string) (*document, error) {
	var top yaml.Node
	err := yaml.Unmarshal([]byte(text), &top)
	d := &document{text: text, lineStarts: []int{0}}
	if len(top.Content) > 0 {
		d.root = top.Content[0]
	}
	// All that YAML counts as a line break.
	for _, match := range regexp.MustCompile(`\r\n|[\r\n\x{85}\x{2028}\x{2029}]`).FindAllStringIndex(text, -1) {
		d.lineStarts = append(d.lineStarts, match[1])
	}
	return d, err
}

// field returns a mapping's key and value, or nils.
func field(mapping *yaml.Node, name string) (key, value *yaml.Node) {
	if mapping == nil || mapping.Kind != yaml.MappingNode {
		return nil, nil
	}
	for pair := range slices.Chunk(mapping.Content, 2) {
		if pair[0].Value == name {
			return pair[0], pair[1]
		}
	}
	return nil, nil
}

func isFlow(node *yaml.Node) bool { return node.Style&yaml.FlowStyle != 0 }

func (d *document) start(node *yaml.Node) int {
	at := d.lineStarts[min(node.Line, len(d.lineStarts))-1]
	for range node.Column - 1 {
		_, size := utf8.DecodeRuneInString(d.text[at:])
		at += size
	}
	return at
}

// end finds what the parser does not record. It takes no anchor, tag or block scalar into account.
func (d *document) end(node *yaml.Node) int {
	at := d.start(node)
	switch {
	case len(node.Content) > 0 && !isFlow(node):
		return d.end(node.Content[len(node.Content)-1])
	case len(node.Content) > 0:
		return d.skip(d.end(node.Content[len(node.Content)-1]), `(\s|,|#.*)*[]}]`)
	case node.Style&yaml.DoubleQuotedStyle != 0:
		return d.skip(at, `(?s)"([^"\\]|\\.)*"`)
	case node.Style&yaml.SingleQuotedStyle != 0:
		return d.skip(at, `'([^']|'')*'`)
	}
	// A plain scalar may be folded between its words.
	for word := range strings.FieldsSeq(node.Value) {
		at += max(strings.Index(d.text[at:], word), 0) + len(word)
	}
	return min(at, len(d.text))
}

// skip returns the position after what pattern matches at a position.
func (d *document) skip(at int, pattern string) int {
	return at + len(regexp.MustCompile(`^(?:`+pattern+`)`).FindString(d.text[at:]))
}

func (d *document) spelling(node *yaml.Node) string { return d.text[d.start(node):d.end(node)] }

func (d *document) afterColon(key *yaml.Node) int { return d.skip(d.end(key), `\s*:`) }

func (d *document) replace(from, to int, text string) {
	d.edits = append(d.edits, edit{from, to, text})
}

// insertEntries puts entries before the one that starts at a position in a list or mapping, laid out as that one is.
func (d *document) insertEntries(collection *yaml.Node, at int, entries ...string) {
	before := strings.TrimRight(d.text[:at], " \t")
	separator := " "
	for _, lineBreak := range []string{"\r", "\n", "\r\n"} {
		if strings.HasSuffix(before, lineBreak) {
			separator = lineBreak + d.text[len(before):at]
		}
	}
	if isFlow(collection) {
		separator = "," + separator
	}
	d.replace(at, at, strings.Join(entries, separator)+separator)
}

// removeEntries undoes insertEntries, for the entries from a position to the node last.
func (d *document) removeEntries(collection *yaml.Node, from int, last *yaml.Node) {
	to := d.end(last)
	if last == collection.Content[len(collection.Content)-1] {
		before := strings.TrimRight(d.text[:from], " \t\r\n")
		if isFlow(collection) {
			before = strings.TrimSuffix(before, ",")
		}
		d.replace(len(before), to, "")
		return
	}
	d.replace(from, d.skip(to, `\s*,?\s*`), "")
}

// itemStart is where a list's item starts, with its dash.
func (d *document) itemStart(list *yaml.Node, i int) int {
	at := d.start(list.Content[i])
	if isFlow(list) {
		return at
	}
	return max(strings.LastIndexByte(d.text[:at], '-'), 0)
}

// prepend puts items first in the list under name in a mapping. A missing list goes before the key next.
func (d *document) prepend(mapping, next *yaml.Node, name string, items ...string) {
	key, list := field(mapping, name)
	inline := strings.Join(items, ", ")
	switch {
	case key == nil:
		d.insertEntries(mapping, d.start(next), spell(name, next)+": ["+inline+"]")
	case list.Kind == yaml.ScalarNode && list.Value == "":
		d.replace(d.afterColon(key), d.afterColon(key), " ["+inline+"]")
	case list.Kind == yaml.ScalarNode:
		d.replace(d.start(list), d.end(list), "["+inline+"]")
	case len(list.Content) == 0:
		d.replace(d.start(list)+1, d.start(list)+1, inline)
	case isFlow(list):
		d.insertEntries(list, d.itemStart(list, 0), items...)
	default:
		for _, item := range items {
			d.insertEntries(list, d.start(list), "- "+item)
		}
	}
}

// The forms of a list, other than the spellings of null.
const isList, noKey = "list", "none"

// listForm says what stands under name in a mapping.
func listForm(mapping *yaml.Node, name string) string {
	key, list := field(mapping, name)
	switch {
	case key == nil:
		return noKey
	case list.Kind == yaml.ScalarNode:
		return list.Value
	}
	return isList
}

// remove undoes prepend for the items from i up to j, in a list whose form was as given.
// The list may since have been edited, or written anew by kubectl.
func (d *document) remove(mapping *yaml.Node, name string, i, j int, was string) {
	key, list := field(mapping, name)
	last := list.Content[j-1]
	switch {
	case j-i < len(list.Content):
		d.removeEntries(list, d.itemStart(list, i), last)
	case was == noKey:
		d.removeEntries(mapping, d.start(key), list)
	case was == isList && isFlow(list):
		d.replace(d.itemStart(list, 0), d.end(last), "")
	case was == isList:
		d.replace(d.afterColon(key), d.end(list), " []")
	case was == "":
		d.replace(d.afterColon(key), d.end(list), "")
	case isFlow(list):
		d.replace(d.start(list), d.end(list), was)
	default:
		d.replace(d.afterColon(key), d.end(list), " "+was)
	}
}

// render returns the text with its edits made, and with each stretch between them passed through keep.
func (d *document) render(keep func(string) string) (before, after string) {
	var old, edited strings.Builder
	at := 0
	for _, e := range slices.SortedStableFunc(slices.Values(d.edits), func(a, b edit) int { return a.from - b.from }) {
		from := max(at, e.from)
		kept := keep(d.text[at:from])
		at = max(from, e.to)
		old.WriteString(kept + d.text[from:at])
		edited.WriteString(kept + e.text)
	}
	rest := keep(d.text[at:])
	return old.String() + rest, edited.String() + rest
}

// spell writes a string for any place in the document. It has quotes if the key like does, as in JSON.
func spell(value string, like *yaml.Node) string {
	otherType := slices.Contains([]string{"y", "n", "yes", "no", "on", "off", "true", "false", "null"}, strings.ToLower(value))
	if like.Style&yaml.DoubleQuotedStyle == 0 && !otherType && regexp.MustCompile(`^(--|[A-Za-z/])[-\w./=~]*$`).MatchString(value) {
		return value
	}
	var quoted strings.Builder
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // a string cannot fail
	return strings.TrimSpace(quoted.String())
}
