package main

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
)

func TestGeneratedFilesAreCurrent(t *testing.T) {
	files, err := render()
	if err != nil || len(files) == 0 {
		t.Fatalf("rendered %d files: %v", len(files), err)
	}
	for path, want := range files {
		if got, _ := os.ReadFile(filepath.Join("..", "..", "..", path)); !bytes.Equal(got, want) {
			t.Errorf("%s is out of date: run `make generate`", path)
		}
	}
}
