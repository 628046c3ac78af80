package mirror

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

func TestInstallReplacesTheCopyForEachEngine(t *testing.T) {
	dir, executable := t.TempDir(), filepath.Join(t.TempDir(), "provider")
	for _, content := range []string{"old", "new"} {
		if err := os.WriteFile(executable, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		paths, err := Install(executable, "v1.2.3-4-gabcdef", dir)
		if err != nil || len(paths) != 2 {
			t.Fatalf("got %q, %v", paths, err)
		}
		for i, registry := range []string{"registry.terraform.io", "registry.opentofu.org"} {
			folder := filepath.Join(dir, registry, "kubemint", "kubemint", "1.2.3", runtime.GOOS+"_"+runtime.GOARCH)
			got, _ := os.ReadFile(paths[i])
			entries, _ := os.ReadDir(folder)
			if string(got) != content || len(entries) != 1 || !strings.HasPrefix(entries[0].Name(), "terraform-provider-kubemint_v1.2.3") {
				t.Errorf("%s holds %v, with %q", folder, entries, got)
			}
		}
	}
}

func TestAnUntaggedBuildGetsAVersionThatTheEnginesChoose(t *testing.T) {
	for _, version := range []string{"", "7ef0164-dirty", "(devel)", "v0.0.0-20260101000000-7ef0164"} {
		if got := releaseNumber(version); got != "0.0.1" {
			t.Errorf("%q: got %q", version, got)
		}
	}
}
