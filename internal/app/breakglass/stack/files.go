package stack

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
)

// inside reads a path as the controller does: neither / nor .. leaves the root.
func inside(name string) string { return filepath.FromSlash(path.Join(".", path.Clean("/"+name))) }

func readFile(root *os.Root, name string) ([]byte, error) {
	if info, err := root.Stat(name); err == nil && info.Size() > maxFile {
		return nil, fmt.Errorf("%s is larger than %d MiB", name, maxFile>>20)
	}
	return root.ReadFile(name)
}

// writeFile replaces a link instead of writing through it.
func writeFile(root *os.Root, name string, data []byte) error {
	if err := root.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		return err
	}
	_ = root.Remove(name)
	return root.WriteFile(name, data, 0o600)
}
