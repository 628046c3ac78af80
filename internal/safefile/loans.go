package safefile

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubemint/kubemint/internal/diagnose"
)

const tempPrefix = "kubemint-run-"

// Loans are the files and folders that one command needs while it runs.
type Loans struct{ undo []func() }

// Borrow writes a file that stays until its last borrower has called Return.
func (l *Loans) Borrow(ctx context.Context, path string, data []byte) error {
	release, err := borrow(ctx, path, data)
	if err == nil {
		l.undo = append(l.undo, release)
	}
	return err
}

// TempDir makes a private folder for borrowed files, and removes those that
// killed commands left behind.
func (l *Loans) TempDir(ctx context.Context) (string, error) {
	root, err := filepath.Abs(os.TempDir())
	if err != nil {
		return "", err
	}
	entries, _ := os.ReadDir(root)
	for _, entry := range entries {
		// It goes only if that leaves it empty: we delete only what we made.
		if dir := filepath.Join(root, entry.Name()); strings.HasPrefix(entry.Name(), tempPrefix) && Trusted(dir) == nil && Reclaim(ctx, dir) {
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

// Return gives everything back, the last first.
func (l *Loans) Return() {
	for _, undo := range slices.Backward(l.undo) {
		undo()
	}
	l.undo = nil
}
