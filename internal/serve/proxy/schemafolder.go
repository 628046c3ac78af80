package proxy

import (
	"bytes"
	"encoding/json"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/kubemint/kubemint/internal/base/fsutil"
	"github.com/kubemint/kubemint/internal/base/store"
	"github.com/kubemint/kubemint/internal/base/text"
)

const (
	// schemaSuffix holds the format's version.
	schemaSuffix = ".schema1"
	schemaLife   = 7 * 24 * time.Hour
)

// A SchemaFolder keeps one identity's documents of one cluster between runs. Any failure only costs a fetch.
type SchemaFolder struct {
	Store store.Store
	// Owner stands for the identity and the cluster.
	Owner string
}

// A storedDocument is the first line of a file. The body follows it.
type storedDocument struct {
	document
	Size int
	// Sum is the body's CRC-32. The first files of this format have none.
	Sum uint32 `json:",omitempty"`
}

// matches reports whether body is undamaged. Without a sum, it looks for the block of zeros that a crash can leave in a file.
func (d storedDocument) matches(body []byte) bool {
	if d.Sum == 0 {
		return len(body) == d.Size && !bytes.Contains(body, make([]byte, 512))
	}
	return crc32.ChecksumIEEE(body) == d.Sum
}

func (f SchemaFolder) path(key string) (string, bool) {
	if f.Owner == "" {
		return "", false
	}
	dir, err := f.Store.Folder(store.SchemaFolder)
	return filepath.Join(dir, text.Digest(f.Owner, key)+schemaSuffix), err == nil
}

func (f SchemaFolder) load(key string) *document {
	path, ok := f.path(key)
	if !ok {
		return nil
	}
	var kept storedDocument
	data, err := fsutil.ReadOwn(path)
	header, body, _ := bytes.Cut(data, []byte("\n"))
	if err != nil || json.Unmarshal(header, &kept) != nil || !kept.matches(body) {
		return nil
	}
	kept.Body = body
	return &kept.document
}

func (f SchemaFolder) save(key string, fetched *document) {
	path, ok := f.path(key)
	header, _ := json.Marshal(storedDocument{document: *fetched, Size: len(fetched.Body), Sum: crc32.ChecksumIEEE(fetched.Body)})
	if !ok || fsutil.Write(path, slices.Concat(header, []byte("\n"), fetched.Body)) != nil {
		return
	}
	files, _ := os.ReadDir(filepath.Dir(path))
	for _, file := range files {
		info, err := file.Info()
		if err == nil && time.Since(info.ModTime()) > schemaLife {
			_ = os.Remove(filepath.Join(filepath.Dir(path), file.Name()))
		}
	}
}
