//go:build unix

package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestAnOutsideModuleUsesTwoIdentitiesAtOnce(t *testing.T) {
	t.Parallel()
	c, m := sharedCluster(t), newMachine(t)
	// With this run's own GOFLAGS, to share its build cache.
	dev := developer(t).with("CGO_ENABLED=1", "GOFLAGS="+os.Getenv("GOFLAGS"))
	dev.write("main.go", contents("testdata/outside/main.go"))
	dev.write("go.sum", contents(filepath.Join(repo, "go.sum")))
	dev.write("go.mod", strings.Replace(contents(filepath.Join(repo, "go.mod")), "github.com/kubemint/kubemint", "example.com/outside", 1))
	dev.run("go", "mod", "edit", "-require=github.com/kubemint/kubemint@v0.0.0", "-replace=github.com/kubemint/kubemint="+repo).ok()
	dev.run("go", "build", raceFlag(), "-o", m.path("outside")).ok()

	for _, user := range []string{"alice", "bob"} {
		m.write(user+"/config", c.kubeconfig(c.Plugin(user, shortLife, "mints")))
	}
	check(t, os.Symlink(filepath.Join(scratch, "bin", "lab"), m.in("bin").path("lab")))
	answers := strings.Fields(m.with("PATH="+m.path("bin")).run(m.path("outside"), (4 * shortLife).String(), "alice", "bob").ok())
	equal(t, "who each folder is", slices.Compact(slices.Sorted(slices.Values(answers))), []string{"alice=alice", "bob=bob"})
	if alice, bob := lines(m.path("alice/mints")), lines(m.path("bob/mints")); min(alice, bob) < 4 {
		t.Errorf("%d and %d tokens were minted, want at least 4 each", alice, bob)
	}
}
