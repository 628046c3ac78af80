package access

import (
	"sync"

	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/proc"
	"github.com/kubemint/kubemint/internal/base/store"
)

// A run is the time for which a credential is cached when kubemint cannot see what decides its account.
// It is the `kubemint run` that wrote the recipe, or else the plan or apply above this process, or else one Access.
type run struct {
	vars environ.Vars
	// lasting is false in a process that gives one answer and exits.
	lasting bool

	mu   sync.Mutex
	name string
	own  bool
}

// id is found on first use, since most keys need none.
func (r *run) id() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.name != "" {
		return r.name
	}
	if named := r.vars.Get(environ.RunVar); proc.Running(named) {
		r.name = named
	} else if terraform, found := proc.Terraform(); found {
		r.name = terraform.RunName()
	} else if r.lasting {
		r.name, r.own = proc.NewRun(), true
	}
	return r.name
}

// EndRun makes the next renewal mint anew, if kubemint cannot see what decides the account.
// It is for a process that outlives the run that started it.
func (a *Access) EndRun() {
	r := a.request.run
	r.forget(a.Store())
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.name != "" {
		r.name, r.own = proc.NewRun(), true
	}
}

// forget removes what was cached for an Access alone.
func (r *run) forget(s store.Store) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.own {
		s.EndRun(r.name)
	}
}
