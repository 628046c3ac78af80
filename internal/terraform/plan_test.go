package terraform

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubemint/kubemint/internal/diagnose"
)

func FuzzReadPlan(f *testing.F) {
	f.Add([]byte(`{"planned_values": {}, "prior_state": {"values": {"root_module": {"child_modules": [{"resources": [
		{"mode": "data", "type": "external", "values": {"result": {"exec_args": "[\"credential\", \"--recipe=1\"]"}}}]}]}}}}`))
	f.Add([]byte("PK\x05\x06" + strings.Repeat("\x00", 18)))
	f.Fuzz(func(t *testing.T, data []byte) {
		path := filepath.Join(t.TempDir(), "plan")
		if err := os.WriteFile(path, data, 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := ReadPlan(path); err != nil && diagnose.Explain(err).ExitCode() != 2 {
			t.Error(err)
		}
	})
}
