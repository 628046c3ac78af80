package fsutil

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/proc"
)

const tempPrefix = "kubemint-run-"

// TempFiles are the files and folders that one command needs while it runs.
type TempFiles struct {
	paths []string
	undo  []func()
}

// Create writes a file that stays until its last borrower has called Remove.
func (l *TempFiles) Create(ctx context.Context, path string, data []byte) error {
	release, err := borrow(ctx, path, data)
	if err == nil {
		l.paths, l.undo = append(l.paths, path), append(l.undo, release)
	}
	return err
}

// KeepFor keeps the files from being reclaimed while a child runs, should this process be killed.
func (l *TempFiles) KeepFor(pid int) {
	child, ok := proc.Find(pid)
	if !ok {
		return
	}
	for _, path := range l.paths {
		if mark, err := os.OpenFile(beside(path, markSuffix), os.O_WRONLY|os.O_APPEND, 0); err == nil {
			_ = json.NewEncoder(mark).Encode(child)
			_ = mark.Close()
		}
	}
}

// lent reports whether a child that was lent the file still runs.
func lent(path string) bool {
	mark, _ := ReadOwn(beside(path, markSuffix))
	for line := range bytes.Lines(mark) {
		if child := (proc.ID{}); json.Unmarshal(line, &child) == nil && child.Alive() {
			return true
		}
	}
	return false
}

// TempDir makes a private folder for borrowed files, and removes those that
// killed commands left behind.
func (l *TempFiles) TempDir(ctx context.Context) (string, error) {
	root, err := filepath.Abs(os.TempDir())
	if err != nil {
		return "", err
	}
	entries, _ := os.ReadDir(root)
	for _, entry := range entries {
		// It goes only if that leaves it empty: we delete only what we made.
		if dir := filepath.Join(root, entry.Name()); strings.HasPrefix(entry.Name(), tempPrefix) && Trusted(dir) == nil && Sweep(ctx, dir) {
			_ = os.Remove(dir)
		}
	}
	dir, err := os.MkdirTemp(root, tempPrefix)
	if err != nil {
		return "", diagnose.Failure("cannot write the kubeconfig: %w", err).Fix("Set TMPDIR to a folder you can write.")
	}
	l.undo = append(l.undo, func() { _ = os.RemoveAll(dir) })
	return dir, nil
}

// Remove gives everything back, the last first.
func (l *TempFiles) Remove() {
	for _, undo := range slices.Backward(l.undo) {
		undo()
	}
	*l = TempFiles{}
}
