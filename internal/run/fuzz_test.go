package run

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubemint/kubemint/internal/diagnose"
)

func FuzzParseForwards(f *testing.F) {
	for _, seed := range []string{"svc/db:5432", "DB=pod/a:1:http", "=:", "a:b:c:d", ":80"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		forwards, err := ParseForwards([]string{value})
		if err != nil && diagnose.Explain(err).ExitCode() != 2 || err == nil && strings.ContainsAny(forwards[0].variable, "= \x00") {
			t.Errorf("got %v, %v", forwards, err)
		}
	})
}

func FuzzReadPlan(f *testing.F) {
	f.Add([]byte(`{"planned_values": {}, "prior_state": {"values": {"root_module": {"child_modules": [{"resources": [
		{"mode": "data", "type": "external", "values": {"result": {"exec_args": "[\"--recipe=1\"]"}}}]}]}}}}`))
	f.Add([]byte("PK\x05\x06" + strings.Repeat("\x00", 18)))
	f.Fuzz(func(t *testing.T, data []byte) {
		path := filepath.Join(t.TempDir(), "plan")
		if err := os.WriteFile(path, data, 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := readPlan(path); err != nil && diagnose.Explain(err).ExitCode() != 2 {
			t.Error(err)
		}
	})
}
