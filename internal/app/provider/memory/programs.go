package memory

import (
	"context"
	"path/filepath"
	"slices"
	"time"

	"github.com/kubemint/kubemint/internal/auth/source/plugin"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/store"
	"github.com/kubemint/kubemint/internal/base/text"
	"github.com/kubemint/kubemint/internal/cluster/access"
)

// approvalLifetime is how long this machine remembers that it has run a program, as long as it keeps an unused secret.
const approvalLifetime = 30 * 24 * time.Hour

// Unapproved returns the programs of a, which was opened from s, that would run only because the state says so.
// A cloud's program is approved if kubemint understands all that the state gives it. Any other needs Approve.
func (s Settings) Unapproved(ctx context.Context, a *access.Access) []access.Program {
	return slices.DeleteFunc(a.Programs(), func(p access.Program) bool {
		fromState := slices.DeleteFunc(slices.Clone(p.Keys), func(name string) bool { return !slices.Contains(s.fromState, name) })
		if len(fromState) == 0 || isHarmless(p, fromState) {
			return true
		}
		_, err := a.Store().Get(ctx, store.Notes, approvalID(a, p))
		return err == nil
	})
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

// Approve notes on this machine that a's programs may run in this root module, whoever names them later.
func Approve(ctx context.Context, a *access.Access) {
	for _, p := range a.Programs() {
		if _, harmless := p.Harmless(); harmless {
			continue
		}
		entry := store.Entry{Kind: store.Notes, ID: approvalID(a, p), Label: "leave to run " + filepath.Base(p.Command)}
		entry.Expires = time.Now().Add(approvalLifetime)
		_ = a.Store().Put(ctx, entry, nil) // without the note, the program is refused later, which is safe
	}
}

// approvalID covers the folder, since relative paths start there. It is salted, since arguments may be secret.
func approvalID(a *access.Access, p access.Program) string {
	dir := a.Request().Env.Dir
	if resolved, err := filepath.EvalSymlinks(dir); err == nil {
		dir = resolved
	}
	return a.Store().Name(text.Digest("program", dir, p.Digest()))
}

// ErrUnapproved returns the failure for a program that Unapproved has returned. It leaves out the arguments, which may be secret.
func ErrUnapproved(p access.Program) *diagnose.Error {
	return diagnose.Failure("only the state says to run %.100q with these arguments, and this machine has not run that from the configuration",
		p.Command)
}
