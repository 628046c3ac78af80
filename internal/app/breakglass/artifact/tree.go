// Package artifact puts a stack's source in a folder, from Flux's archive or
// from a local checkout.
package artifact

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/kubemint/kubemint/internal/base/diagnose"
)

const (
	maxBytes   = 1 << 30
	maxEntries = 100_000
)

// A tree fills a folder, within limits. Its root keeps every write inside.
type tree struct {
	root    *os.Root
	bytes   int64 // that may still be written
	entries int
	links   []link
}

type link struct{ name, target string }

func newTree(root *os.Root) *tree { return &tree{root: root, bytes: maxBytes, entries: maxEntries} }

// add takes a folder, a link to target, or a file with this content.
func (t *tree) add(name string, info fs.FileInfo, target string, content io.Reader) error {
	mode := info.Mode()
	t.entries--
	if t.entries < 0 {
		return fmt.Errorf("it has more than %d files", maxEntries)
	}
	name = filepath.FromSlash(name)
	if !filepath.IsLocal(name) {
		return fmt.Errorf("its path %.200q leads out of the folder", name)
	}
	name = filepath.Clean(name)
	if mode.IsDir() {
		return t.root.MkdirAll(name, 0o700)
	}
	if err := t.root.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		return err
	}
	if mode&fs.ModeSymlink != 0 {
		t.links = append(t.links, link{name, target})
		return nil
	}
	t.bytes -= info.Size()
	if t.bytes < 0 {
		return fmt.Errorf("it holds more than %d MiB", maxBytes>>20)
	}
	file, err := t.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600|mode&0o100)
	if err != nil {
		return err
	}
	_, err = io.CopyN(file, content, info.Size())
	return errors.Join(err, file.Close())
}

// finish makes the links, and returns a note for each that it left out. Where a
// link leads depends on the others, so all are made before any is judged.
func (t *tree) finish() (notes []string, err error) {
	for _, l := range t.links {
		if err := t.root.Symlink(l.target, l.name); err != nil {
			return nil, err
		}
	}
	for _, l := range t.links {
		if _, err := t.root.Stat(l.name); err == nil {
			continue
		}
		if err := t.root.Remove(l.name); err != nil {
			return nil, err
		}
		notes = append(notes, "the link "+diagnose.Printable(l.name)+", which leads to nothing inside the source")
	}
	return notes, nil
}
