package adopt

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/kubemint/kubemint/internal/app/wiring"
)

// hclwrite does this file's job, but what it imports would add over a millisecond to the start of every call.

// An entry is an argument or a nested block, with its comments.
type entry struct {
	name string
	// text is an argument's value or a whole block. Its later lines are indented as if the first were not.
	text     string
	above    []string // comments, and "" for a blank line
	trailing string

	// At most one of these is set, and neither in an argument that we have made up.
	expr  hclsyntax.Expression
	block *hclsyntax.Block
	at    hcl.Range

	isBlock bool
}

func (e entry) isEmpty() bool { return e.text == `""` || e.text == "null" }

// A body is what stands between the braces of a block or an object.
type body struct {
	opening string // a comment on the line of the brace
	entries []entry
	closing []string // comments after the last entry
	step    string   // one level of indentation
}

// A file is the text of one file of the configuration.
type file []byte

func (f file) slice(at hcl.Range) string {
	return strings.ReplaceAll(string(at.SliceBytes(f)), "\r\n", "\n")
}

// withLineEnds returns text with the file's kind of line ends.
func (f file) withLineEnds(text string) string {
	if bytes.Contains(f, []byte("\r\n")) {
		return strings.ReplaceAll(text, "\n", "\r\n")
	}
	return text
}

// asAddition returns text as it must follow the file's last line, which may lack its end.
func (f file) asAddition(text string) string {
	if !bytes.HasSuffix(f, []byte("\n")) {
		text = "\n" + text
	}
	return f.withLineEnds(text)
}

// indentAt returns the indentation of the line on which a range starts.
func (f file) indentAt(at hcl.Range) string {
	line := f[bytes.LastIndexByte(f[:at.Start.Byte], '\n')+1 : at.Start.Byte]
	return string(line[:len(line)-len(bytes.TrimLeft(line, " \t"))])
}

func braces(block *hclsyntax.Block) hcl.Range {
	return hcl.RangeBetween(block.OpenBraceRange, block.CloseBraceRange)
}

func (f file) blockBody(block *hclsyntax.Block) body {
	var entries []entry
	for _, a := range block.Body.Attributes {
		value := hcl.RangeBetween(a.Expr.Range(), a.SrcRange)
		entries = append(entries, entry{name: a.Name, text: f.slice(value), expr: a.Expr, at: a.SrcRange})
	}
	for _, nested := range block.Body.Blocks {
		name := nested.Type
		if name == "dynamic" && len(nested.Labels) == 1 {
			name = nested.Labels[0]
		}
		entries = append(entries, entry{name: name, text: f.slice(nested.Range()), block: nested, isBlock: true, at: nested.Range()})
	}
	return f.body(braces(block), entries)
}

// innerBody returns the content of a block, or of an object that is written out.
func (f file) innerBody(e entry) (body, bool) {
	if e.block != nil {
		return f.blockBody(e.block), e.block.Type != "dynamic"
	}
	object, ok := e.expr.(*hclsyntax.ObjectConsExpr)
	if !ok {
		return body{}, false
	}
	var entries []entry
	for _, item := range object.Items {
		name := wiring.Constant(item.KeyExpr)
		if !hclsyntax.ValidIdentifier(name) {
			return body{}, false
		}
		at := hcl.RangeBetween(item.KeyExpr.Range(), item.ValueExpr.Range())
		entries = append(entries, entry{name: name, text: f.slice(item.ValueExpr.Range()), expr: item.ValueExpr, at: at})
	}
	return f.body(object.Range(), entries), true
}

// body gives each entry the comments around it. The range includes the braces.
func (f file) body(within hcl.Range, entries []entry) body {
	slices.SortFunc(entries, func(a, b entry) int { return cmp.Compare(a.at.Start.Byte, b.at.Start.Byte) })
	b := body{entries: entries}
	trailing, start := &b.opening, within.Start.Byte+1
	for i := range entries {
		e := &entries[i]
		*trailing, e.above = commentsBetween(f[start:e.at.Start.Byte])
		trailing, start = &e.trailing, e.at.End.Byte
		indent := f.indentAt(e.at)
		b.step = cmp.Or(b.step, strings.TrimPrefix(indent, f.indentAt(within)))
		e.text = unindented(e.text, indent)
	}
	*trailing, b.closing = commentsBetween(f[start : within.End.Byte-1])
	return b
}

func tokensOf(text string) hclsyntax.Tokens {
	tokens, _ := hclsyntax.LexConfig([]byte(text), "", hcl.InitialPos) // it is a part of a file that has parsed
	return tokens
}

// commentsBetween splits the space between two entries into what ends the first one's line, and the lines after that.
func commentsBetween(gap []byte) (trailing string, lines []string) {
	line := ""
	for _, token := range tokensOf(string(gap)) {
		if token.Type == hclsyntax.TokenComment {
			line = strings.TrimSpace(line + " " + strings.ReplaceAll(string(token.Bytes), "\r\n", "\n"))
		}
		if bytes.HasSuffix(token.Bytes, []byte("\n")) || token.Type == hclsyntax.TokenEOF && line != "" {
			lines, line = append(lines, line), ""
		}
	}
	if len(lines) == 0 {
		return "", nil
	}
	return lines[0], lines[1:]
}

// comments returns every comment in text.
func comments(text string) (all []string) {
	for _, token := range tokensOf(text) {
		if token.Type == hclsyntax.TokenComment {
			all = append(all, strings.TrimSpace(string(token.Bytes)))
		}
	}
	return all
}

func (b body) find(name string) (entry, bool) {
	i := slices.IndexFunc(b.entries, func(e entry) bool { return e.name == name })
	if i < 0 {
		return entry{}, false
	}
	return b.entries[i], true
}

func (b body) has(names ...string) bool {
	return slices.ContainsFunc(b.entries, func(e entry) bool { return slices.Contains(names, e.name) })
}

// replace puts entries where the first one that matches stood, and takes out all that match.
func (b *body) replace(matches func(entry) bool, entries ...entry) {
	i := slices.IndexFunc(b.entries, matches)
	if i >= 0 {
		b.entries = slices.Insert(slices.DeleteFunc(slices.Clone(b.entries), matches), i, entries...)
	}
}

func named(names ...string) func(entry) bool {
	return func(e entry) bool { return slices.Contains(names, e.name) }
}

// String lays the body out as `terraform fmt` would, with its braces.
func (b body) String() string {
	var lines []string
	for i, e := range b.entries {
		above := e.above
		for i == 0 && len(above) > 0 && above[0] == "" {
			above = above[1:]
		}
		lines = append(lines, above...)
		line := e.text
		if !e.isBlock {
			line = fmt.Sprintf("%-*s = %s", b.nameWidth(i), e.name, e.text)
		}
		lines = append(lines, strings.TrimSpace(line+" "+e.trailing))
	}
	text := strings.TrimSpace("{ " + b.opening)
	for _, line := range append(lines, b.closing...) {
		text += indented("\n"+line, cmp.Or(b.step, "  "))
	}
	return text + "\n}"
}

// nameWidth lines up the equals signs of one-line arguments that follow each other directly.
func (b body) nameWidth(i int) (width int) {
	aligns := func(i int) bool {
		e := b.entries[i]
		return !e.isBlock && (!strings.Contains(e.text, "\n") || strings.HasPrefix(e.text, "<<"))
	}
	joined := func(i int) bool {
		return i > 0 && i < len(b.entries) && aligns(i-1) && aligns(i) && len(b.entries[i].above) == 0
	}
	for joined(i) {
		i--
	}
	for width = len(b.entries[i].name); joined(i + 1); i++ {
		width = max(width, len(b.entries[i+1].name))
	}
	return width
}

func indented(text, by string) string {
	return shift(text, func(line string) string { return by + line })
}

func unindented(text, by string) string {
	return shift(text, func(line string) string { return strings.TrimPrefix(line, by) })
}

var heredocOpener = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`<<-?([\pL\pN_-]+)$`) })

// shift moves each line of text but the first. It leaves blank lines, and heredocs, whose indentation may be part of their value.
func shift(text string, move func(line string) string) string {
	marker := ""
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		if marker != "" {
			if strings.TrimSpace(line) == marker {
				marker = ""
			}
			continue
		}
		if i > 0 && line != "" {
			lines[i] = move(line)
		}
		if match := heredocOpener().FindStringSubmatch(line); match != nil {
			marker = match[1]
		}
	}
	return strings.Join(lines, "\n")
}

// meaning is the same for two bodies that differ only in comments, layout and the order of their entries.
func (f file) meaning(b body) string {
	var parts []string
	for _, e := range b.entries {
		inner, ok := f.innerBody(e)
		if ok {
			parts = append(parts, e.name+" {"+f.meaning(inner)+"}")
			continue
		}
		part := e.name
		for _, token := range tokensOf(e.text) {
			if token.Type != hclsyntax.TokenComment && token.Type != hclsyntax.TokenNewline {
				part += "\x00" + string(token.Bytes)
			}
		}
		parts = append(parts, strings.ReplaceAll(part, "\x00,\x00]", "\x00]"))
	}
	slices.Sort(parts)
	return strings.Join(parts, "\n")
}
