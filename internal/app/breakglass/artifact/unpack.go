package artifact

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
)

// Unpack writes a tar.gz into root, and says what it left out.
func Unpack(archive []byte, root *os.Root) (notes []string, err error) {
	notes, err = newTree(root).unpack(archive)
	if err != nil {
		return nil, fmt.Errorf("cannot unpack the source: %w", err)
	}
	return notes, nil
}

func (t *tree) unpack(archive []byte) ([]string, error) {
	stream, err := gzip.NewReader(bytes.NewReader(archive))
	if err != nil {
		return nil, err
	}
	// Headers count too, or an archive of nothing else could go on for hours.
	entries := tar.NewReader(io.LimitReader(stream, 2*maxBytes))
	for {
		h, err := entries.Next()
		if errors.Is(err, io.EOF) {
			// Only at its end does gzip check what it has read.
			if _, err := io.CopyN(io.Discard, stream, 1<<20); !errors.Is(err, io.EOF) {
				return nil, errors.Join(errors.New("it does not end as an archive does"), err)
			}
			return t.finish()
		}
		if err != nil {
			return nil, err
		}
		switch h.Typeflag {
		case tar.TypeXGlobalHeader:
			continue
		case tar.TypeReg, tar.TypeDir, tar.TypeSymlink:
			err = t.add(h.Name, h.FileInfo(), h.Linkname, entries)
		default:
			err = fmt.Errorf("%.200q is not a file, a folder or a symbolic link", h.Name)
		}
		if err != nil {
			return nil, err
		}
	}
}
