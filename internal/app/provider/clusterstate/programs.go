package clusterstate

import (
	"context"
	"path/filepath"
	"slices"
	"time"

	"github.com/kubemint/kubemint/internal/auth/source/plugin"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/store"
	"github.com/kubemint/kubemint/internal/base/text"
	"github.com/kubemint/kubemint/internal/cluster/access"
)

// approvalLifetime is how long a program stays approved after its last run. The store keeps an unused secret as long.
const approvalLifetime = 30 * 24 * time.Hour

// Unapproved returns the programs that would run, and the files and variables that would be sent, only because the state says so.
// s must not be opened while there are any. Each needs Approve, unless it is a cloud's program and kubemint understands all that it gets.
func (s Settings) Unapproved(ctx context.Context) ([]access.Program, error) {
	programs, err := access.ProgramsOf(ctx, s.Request)
	notes, _ := store.ForEnv(s.Env) // ProgramsOf has reported a failure
	return slices.DeleteFunc(programs, func(p access.Program) bool {
		fromState := slices.DeleteFunc(slices.Clone(p.Keys), func(name string) bool { return !slices.Contains(s.fromState, name) })
		if len(fromState) == 0 || isHarmless(p, fromState) {
			return true
		}
		_, err := notes.Get(ctx, store.Notes, approvalID(notes, s.Env.Dir, p))
		return err == nil
	}), err
}

// isHarmless judges only the parts of p that the keys in fromState decide.
func isHarmless(p access.Program, fromState []string) bool {
	if slices.Contains(p.Keys, plugin.CommandKey.Name) {
		if !slices.Contains(fromState, plugin.CommandKey.Name) {
			p.Command = filepath.Base(p.Command)
		}
		if !slices.Contains(fromState, plugin.EnvKey.Name) {
			p.Env = nil
		}
	}
	_, harmless := p.Harmless()
	return harmless
}

// Approve notes on this machine that programs may run in the root module at env.Dir, whoever names them later.
func Approve(ctx context.Context, env environ.Environment, programs []access.Program) {
	notes, _ := store.ForEnv(env)
	for _, p := range programs {
		if _, harmless := p.Harmless(); harmless {
			continue
		}
		entry := store.Entry{Kind: store.Notes, ID: approvalID(notes, env.Dir, p), Label: "approval of " + filepath.Base(p.Command)}
		entry.Expires = time.Now().Add(approvalLifetime)
		_ = notes.Put(ctx, entry, nil) // without the note, the program is refused later, which is safe
	}
}

// approvalID covers the folder, since relative paths start there. It is salted, since arguments may be secret.
func approvalID(notes store.Store, dir string, p access.Program) string {
	if resolved, err := filepath.EvalSymlinks(dir); err == nil {
		dir = resolved
	}
	return notes.Name(text.Digest("program", dir, p.Digest()))
}

// ErrUnapproved returns the failure for a program that Unapproved has returned. It leaves out the arguments, which may be secret.
func ErrUnapproved(p access.Program) *diagnose.Error {
	return diagnose.Failure("only the state says to %s %.100q, and this machine has not done just the same from the configuration",
		p.Verb(), p.Command)
}
