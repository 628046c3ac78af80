package lab

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
)

// An Image holds static programs at its root, and nothing else.
type Image struct {
	Name       string
	Programs   []string // their paths outside
	Entrypoint []string
}

// Import gives the node an image, so that it needs no registry.
func (n *RealNode) Import(ctx context.Context, image Image) error {
	archive, err := image.archive()
	if err != nil {
		return err
	}
	cmd := ctr(ctx, "images", "import", "-")
	cmd.Stdin = bytes.NewReader(archive)
	_, err = output(cmd)
	return err
}

// archive returns the image in the format of `docker save`.
func (i Image) archive() ([]byte, error) {
	programs := map[string][]byte{}
	for _, path := range i.Programs {
		program, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		programs[filepath.Base(path)] = program
	}
	layer, err := tarOf(programs)
	if err != nil {
		return nil, err
	}
	entrypoint, err := json.Marshal(i.Entrypoint)
	if err != nil {
		return nil, err
	}
	return tarOf(map[string][]byte{
		"layer.tar": layer,
		"config.json": fmt.Appendf(nil, `{"architecture": %q, "os": "linux", "config": {"User": "1000", "Entrypoint": %s},
			"rootfs": {"type": "layers", "diff_ids": ["sha256:%x"]}}`, runtime.GOARCH, entrypoint, sha256.Sum256(layer)),
		"manifest.json": fmt.Appendf(nil, `[{"Config": "config.json", "RepoTags": [%q], "Layers": ["layer.tar"]}]`, i.Name),
	})
}

func tarOf(files map[string][]byte) ([]byte, error) {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	var errs []error
	for name, content := range files {
		errs = append(errs, w.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: int64(len(content))}))
		_, err := w.Write(content)
		errs = append(errs, err)
	}
	errs = append(errs, w.Close())
	return archive.Bytes(), errors.Join(errs...)
}
