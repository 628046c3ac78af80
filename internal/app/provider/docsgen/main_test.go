package main

import (
	"os"
	"path/filepath"
	"testing"
)

func TestThePagesAreCurrent(t *testing.T) {
	files, err := render()
	if err != nil || len(files) == 0 {
		t.Fatalf("rendered %d pages: %v", len(files), err)
	}
	for path, want := range files {
		got, _ := os.ReadFile(filepath.Join("..", "..", "..", "..", path))
		if string(got) != want {
			t.Errorf("%s is out of date: run `make generate`", path)
		}
	}
}
