package wiring

import (
	"bytes"
	"slices"
)

// ignoreMark, in a comment, silences what `check` finds on that line, or on the next if the comment stands alone.
const ignoreMark = "kubemint:ignore"

func (m *Module) withoutIgnored(findings []Finding) []Finding {
	files := map[string][][]byte{}
	for _, o := range m.Objects() {
		if files[o.Header.Filename] != nil {
			continue
		}
		for name, text := range o.In.Files {
			// A line before the first, so that the indexes are the lines' numbers.
			files[name] = append([][]byte{nil}, bytes.Split(text, []byte("\n"))...)
		}
	}
	return slices.DeleteFunc(findings, func(f Finding) bool {
		lines := files[f.File]
		if f.Line >= len(lines) {
			return false
		}
		above := bytes.TrimLeft(lines[f.Line-1], " \t#/*")
		return bytes.Contains(lines[f.Line], []byte(ignoreMark)) || bytes.HasPrefix(above, []byte(ignoreMark))
	})
}
