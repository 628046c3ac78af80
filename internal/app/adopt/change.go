package adopt

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/fsutil"
	"github.com/kubemint/kubemint/internal/base/redact"
	"github.com/kubemint/kubemint/modules"
)

// A Change is one file to write.
type Change struct {
	Name string // from the root module
	// Old is nil for a new file.
	Old, New []byte
}

// An edit replaces a range of a file.
type edit struct {
	at   hcl.Range
	text string
}

func (a *adoption) replaceBody(name string, block *hclsyntax.Block, b body) {
	f := file(a.root.Files[name])
	text := f.withLineEnds(indented(b.String(), f.indentAt(block.TypeRange)))
	a.edits[name] = append(a.edits[name], edit{braces(block), text})
}

func (a *adoption) appendTo(name, text string) {
	f := file(a.root.Files[name])
	end := hcl.Pos{Byte: len(f)}
	a.edits[name] = append(a.edits[name], edit{hcl.Range{Start: end, End: end}, f.asAddition(text)})
}

func (a *adoption) applyEdits() {
	for _, name := range slices.Sorted(maps.Keys(a.edits)) {
		old, edits := a.root.Files[name], a.edits[name]
		slices.SortStableFunc(edits, func(x, y edit) int { return cmp.Compare(x.at.Start.Byte, y.at.Start.Byte) })
		var text []byte
		copied := 0
		for _, e := range edits {
			text = append(text, old[copied:e.at.Start.Byte]...)
			text = append(text, e.text...)
			copied = e.at.End.Byte
		}
		a.Changes = append(a.Changes, Change{Name: name, Old: old, New: append(text, old[copied:]...)})
	}
}

func (a *adoption) exists(name string) bool {
	_, err := os.Lstat(filepath.Join(a.dir, name))
	return err == nil
}

func (a *adoption) addFile(text string) {
	name := firstFree(func(stem string) bool { return !a.exists(stem+".tf") && !a.exists(stem+".tofu") }, "kubemint") + ".tf"
	a.Changes = append(a.Changes, Change{Name: name, New: []byte(strings.TrimSpace(text) + "\n")})
}

// addModule returns the source of a copy of modules/cluster-state, which it adds unless one is there.
func (a *adoption) addModule() string {
	names, _ := fs.Glob(modules.ClusterState, "cluster-state/*")
	copyIn := func(dir string) (changes []Change) {
		for _, name := range names {
			text, _ := modules.ClusterState.ReadFile(name)
			changes = append(changes, Change{Name: filepath.Join(dir, path.Base(name)), New: text})
		}
		return changes
	}
	differs := func(c Change) bool {
		text, _ := fsutil.Read(filepath.Join(a.dir, c.Name))
		return !bytes.Equal(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), c.New)
	}
	fits := func(dir string) bool { return !a.exists(dir) || !slices.ContainsFunc(copyIn(dir), differs) }
	dir := firstFree(fits, "modules/cluster-state", "modules/kubemint-cluster-state")
	if !a.exists(dir) {
		a.Changes = append(a.Changes, copyIn(dir)...)
	}
	return "./" + dir
}

// checkSyntax keeps a layout that we have misread from breaking the user's files.
func (p Plan) checkSyntax() error {
	for _, c := range p.Changes {
		if _, problems := hclsyntax.ParseConfig(c.New, c.Name, hcl.InitialPos); problems.HasErrors() {
			return diagnose.Failure("cannot rewrite %s: %s", c.Name, problems[0].Summary).
				Fix("Run `terraform fmt` and try again, or wire it by hand: see docs/guides/adopting.md.")
		}
	}
	return nil
}

// Diff shows the changes, with the names under dir. People paste and log it, so it blanks out the
// constant secrets of the blocks that change, and has no lines of context, which could hold any other block's.
func (p Plan) Diff(dir string) string {
	var diff strings.Builder
	for _, c := range p.Changes {
		name := filepath.ToSlash(filepath.Join(dir, c.Name))
		before := name
		if c.Old == nil {
			before = "/dev/null"
		}
		fmt.Fprintf(&diff, "--- %s\n+++ %s\n%s", before, name, hunks(string(c.Old), string(c.New)))
	}
	return redact.Scrub(diff.String(), p.secrets...)
}

// hunks is the body of a unified diff without context, for which udiff's own headers are wrong.
func hunks(before, after string) string {
	var text strings.Builder
	span := func(linesAbove int, lines []string) string {
		return fmt.Sprintf("%d,%d", linesAbove+min(len(lines), 1), len(lines))
	}
	write := func(mark string, lines []string) {
		for _, line := range lines {
			text.WriteString(mark + line)
			if !strings.HasSuffix(line, "\n") {
				text.WriteString("\n\\ No newline at end of file\n")
			}
		}
	}
	growth := 0
	for _, e := range udiff.Lines(before, after) {
		above := strings.Count(before[:e.Start], "\n")
		removed, added := slices.Collect(strings.Lines(before[e.Start:e.End])), slices.Collect(strings.Lines(e.New))
		fmt.Fprintf(&text, "@@ -%s +%s @@\n", span(above, removed), span(above+growth, added))
		write("-", removed)
		write("+", added)
		growth += len(added) - len(removed)
	}
	return text.String()
}

// Write makes all the changes or, after a failure, puts every file back.
func (p Plan) Write() error {
	var undo []func() error
	for _, c := range p.Changes {
		err := p.write(c, &undo)
		if err == nil {
			continue
		}
		var stuck error
		for _, step := range slices.Backward(undo) {
			stuck = errors.Join(stuck, step())
		}
		if stuck != nil {
			return diagnose.Failure("cannot write %s: %w; nor could the earlier changes be undone: %w", c.Name, err, stuck).
				Fix("Restore the folder from version control.")
		}
		return diagnose.Failure("cannot write %s: %w", c.Name, err).Fix("Nothing has changed. Fix that, and %s", again)
	}
	return nil
}

func (p Plan) write(c Change, undo *[]func() error) error {
	name := filepath.Join(p.dir, c.Name)
	if c.Old != nil {
		err := swap(name, c.Old, c.New)
		if err == nil {
			*undo = append(*undo, func() error { return swap(name, c.New, c.Old) })
		}
		return err
	}
	dir := p.dir
	for part := range strings.SplitSeq(filepath.Dir(c.Name), string(filepath.Separator)) {
		dir = filepath.Join(dir, part)
		if made := dir; os.Mkdir(made, 0o777) == nil {
			*undo = append(*undo, func() error { return os.Remove(made) })
		}
	}
	created, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, p.newMode())
	if err != nil {
		return err
	}
	*undo = append(*undo, func() error { return os.Remove(name) })
	_, err = created.Write(c.New)
	return errors.Join(err, created.Close())
}

// newMode gives a new file no more readers than those that its settings come from.
func (p Plan) newMode() fs.FileMode {
	mode := fs.FileMode(0o666)
	for _, c := range p.Changes {
		if info, err := os.Stat(filepath.Join(p.dir, c.Name)); err == nil && c.Old != nil {
			mode &= info.Mode() | 0o600
		}
	}
	return mode
}

func swap(name string, old, text []byte) error {
	return fsutil.Edit(name, func(found []byte) ([]byte, error) {
		if !bytes.Equal(found, old) {
			return nil, errors.New("it has changed since it was read")
		}
		return text, nil
	})
}
