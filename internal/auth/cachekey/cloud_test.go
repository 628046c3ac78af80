package cachekey

import (
	"os/user"
	"path/filepath"
	"slices"
	"testing"

	"github.com/kubemint/kubemint/internal/base/environ"
)

func TestWithoutHOMETheUsersOwnFolderCounts(t *testing.T) {
	me, err := user.Current()
	if err != nil {
		t.Skip("this user has no home folder:", err)
	}
	paths := AWS.paths(environ.Environment{Dir: t.TempDir()}, nil)
	if !slices.Contains(paths, filepath.Join(me.HomeDir, ".aws", "credentials")) {
		t.Errorf("got %q", paths)
	}
}
