package tfstate

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

func sparseFile(t *testing.T, size int64) string {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Truncate(path, size); err != nil {
		t.Fatal(err)
	}
	return path
}

// zeros returns the start of a gzip stream of more than size bytes. Flushed blocks can be repeated, which is quick.
func zeros(size int) []byte {
	var data bytes.Buffer
	w, block := gzip.NewWriter(&data), make([]byte, 1<<20)
	_, _ = w.Write(block)
	_ = w.Flush()
	first := data.Len()
	_, _ = w.Write(block)
	_ = w.Flush()
	return append(data.Bytes(), bytes.Repeat(data.Bytes()[first:], size/len(block)-1)...)
}

func TestEachLimitIsNamedAndCostsLittleMemory(t *testing.T) {
	api, client := stored(t, stateOf("x", 1, ""))
	for i := 1; i <= maxChunks; i++ {
		api.Put(secretsPath, `{"metadata": {"name": "tfstate-default-app-part-%d", "labels": {"tfstateSecretSuffix": "app"}}}`, i)
	}
	tooLarge := Copy{Data: make([]byte, maxChunks*chunkSize+1)}
	for want, exceed := range map[string]func() error{
		"the state is larger than 512 MiB": func() error { _, err := Open(zeros(maxSize)); return err },
		"of at most 512 MiB":               func() error { _, err := ReadFile(sparseFile(t, maxSize+1)); return err },
		"more than 32 Secrets":             func() error { _, err := app.Read(t.Context(), client); return err },
		"writes up to 32":                  func() error { return app.Write(t.Context(), client, tooLarge) },
		"file: larger than 64 MiB":         func() error { _, _, err := LoadBackup(sparseFile(t, 64<<20+1)); return err },
		"would be larger than 64 MiB":      func() error { return Backup{Copy: Copy{Data: make([]byte, 48<<20)}}.Save(sparseFile(t, 0)) },
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		err := exceed()
		runtime.ReadMemStats(&after)
		if spent := (after.TotalAlloc - before.TotalAlloc) >> 20; !strings.Contains(fmt.Sprint(err), want) || spent >= 512 {
			t.Errorf("got %v after allocating %d MiB, want %q", err, spent, want)
		}
	}
}
