//go:build unix

package e2e

import (
	"os"
	"path/filepath"
	"testing"
)

// A project is an example, checked out on a machine, with Terraform or OpenTofu.
type project struct {
	machine
	engine string
}

func eachEngine(t *testing.T, test func(t *testing.T, engine string)) {
	t.Parallel()
	for _, engine := range []string{"terraform", "tofu"} {
		t.Run(engine, func(t *testing.T) {
			t.Parallel()
			test(t, engine)
		})
	}
}

// checkOut copies the modules and examples to a new machine and enters one example.
func checkOut(t testing.TB, engine, example string) project {
	m := newMachine(t)
	// Through tar, to leave out what running an example by hand has left behind.
	m.run("sh", "-c", `tar -C "$0" --exclude='.terraform*' --exclude='*.tfstate*' -cf - modules examples | tar -xf -`, repo).ok()
	return project{machine: m.in(filepath.Join("examples", example)), engine: engine}
}

func (p project) with(env ...string) project {
	p.machine = p.machine.with(env...)
	return p
}

func (p project) tf(args ...string) outcome {
	p.t.Helper()
	return p.run(p.engine, args...)
}

func (p project) init() project {
	p.t.Helper()
	p.tf("init").ok()
	return p
}

func (p project) apply(args ...string) outcome {
	p.t.Helper()
	return p.tf(append([]string{"apply", "-auto-approve"}, args...)...)
}

func (p project) destroy() {
	p.t.Helper()
	p.tf("destroy", "-auto-approve").ok()
}

func (p project) planIsEmpty() {
	p.t.Helper()
	p.tf("plan", "-detailed-exitcode").ok()
}

// handOver moves a saved plan to a new machine, and destroys the old one.
func (p project) handOver(plan string) project {
	next := checkOut(p.t, p.engine, filepath.Base(p.dir)).init()
	check(p.t, os.Rename(p.path(plan), next.path(plan)))
	p.wipe()
	check(p.t, os.RemoveAll(p.dir))
	return next
}
