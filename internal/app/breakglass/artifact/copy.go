package artifact

import (
	"context"
	"io/fs"
	"os"

	"github.com/kubemint/kubemint/internal/base/diagnose"
)

// Copy writes the checkout in dir into root, and says what it left out.
func Copy(ctx context.Context, dir string, root *os.Root) ([]string, error) {
	self, err := root.Stat(".")
	if err != nil {
		return nil, err
	}
	t, checkout := newTree(root), os.DirFS(dir)
	err = fs.WalkDir(checkout, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		switch {
		case err != nil:
			return err
		case ctx.Err() != nil:
			return ctx.Err()
		case entry.IsDir() && (entry.Name() == ".git" || entry.Name() == ".terraform" || os.SameFile(info, self)):
			return fs.SkipDir
		}
		return t.copy(checkout, name, info)
	})
	if err != nil {
		return nil, diagnose.Usage("cannot copy %s: %w", dir, err).Fix("--source-dir takes the root of a checkout.")
	}
	return t.finish()
}

func (t *tree) copy(checkout fs.FS, name string, info fs.FileInfo) error {
	switch info.Mode().Type() {
	case fs.ModeDir:
		return t.add(name, info, "", nil)
	case fs.ModeSymlink:
		target, err := fs.ReadLink(checkout, name)
		if err != nil {
			return err
		}
		return t.add(name, info, target, nil)
	case 0:
		file, err := checkout.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		return t.add(name, info, "", file)
	}
	return nil // a socket or a pipe, which no repository holds
}
