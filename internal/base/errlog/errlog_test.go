package errlog

import (
	"os"
	"testing"

	"github.com/kubemint/kubemint/internal/base/store"
)

func TestFormat1IsReadAndALaterOneIsLeftAlone(t *testing.T) {
	s, err := store.Open(t.TempDir()+"/store", store.File)
	if err != nil {
		t.Fatal(err)
	}
	path, _ := open(s)
	for version, want := range map[string]int{"1": 4, "2": 3} {
		text := `{"version": ` + version + `,
		"failures": [{"time": "2026-12-25T09:00:00Z", "caller": "helm", "source": "eks", "cause": "why", "count": 3}]}`
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		Add(t.Context(), s, Failure{Caller: "helm", Source: "eks", Cause: "why"})
		if got := Read(s); len(got) != 1 || got[0].Count != want {
			t.Errorf("format %s: got %v", version, got)
		}
	}
}
