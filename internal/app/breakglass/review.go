package breakglass

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/kubemint/kubemint/internal/app/breakglass/resource"
	"github.com/kubemint/kubemint/internal/app/breakglass/tfstate"
	"github.com/kubemint/kubemint/internal/base/diagnose"
)

// A suspendedError says that the object is left suspended on purpose. It has its own remedy.
type suspendedError struct{ error }

func (e suspendedError) Unwrap() error { return e.error }

// review shows what has changed in the state. It fails if the controller could
// not read that state, or would make again what exists already.
func (s *session) review(ctx context.Context, e ending) error {
	after, err := e.pulled, e.pullErr
	if s.lease.Location != nil {
		err = s.retry(ctx, func(ctx context.Context) (err error) {
			after, err = s.lease.Location.Verify(ctx, s.client, s.lease.Runner)
			return err
		})
	}
	if !s.Force {
		if err := s.checkResumable(ctx, after, err, cmp.Or(e.backup, s.lease.Backup)); err != nil {
			return err
		}
	}
	switch {
	case errors.Is(err, tfstate.ErrUnreadable):
		s.printf("warning: %v", err)
	case err != nil:
		s.printf("warning: cannot tell what has changed: %v", err)
	case s.backedUp != nil:
		s.showChanges(*s.backedUp, after)
	}
	if lock, locked := s.currentLock(ctx); locked {
		s.printf("warning: %v\nThe controller cannot run until it is free. "+
			"If its holder is dead, open a shell with --no-wait, and run `force-unlock ID`.", lock)
	}
	return nil
}

// checkResumable takes the outcome of reading the state.
func (s *session) checkResumable(ctx context.Context, after tfstate.State, readErr error, backup string) error {
	broken := resource.Missing(readErr) || errors.Is(readErr, tfstate.ErrDamaged) || errors.Is(readErr, tfstate.ErrUnreadable)
	unsaved, hasUnsaved := s.unsaved()
	switch {
	case readErr != nil && !broken && s.lease.Location != nil:
		return readErr
	case hasUnsaved && (readErr != nil || unsaved.Serial > after.Serial):
		return s.staySuspended(ctx, errors.New("the backend lacks what the engine failed to store"), unsavedPath(s.workDir.journal))
	case broken:
		return s.staySuspended(ctx, readErr, backup)
	}
	return nil
}

func (s *session) staySuspended(ctx context.Context, reason error, backup string) error {
	// An engine that could not store its state has seldom freed its lock. Doing so
	// from inside would mean resuming first.
	if lock, locked := s.currentLock(ctx); locked {
		s.printf("%v\n%s", lock, s.unlockAdvice(lock))
	}
	return suspendedError{diagnose.Failure("%s stays suspended: %w", s.ref, reason).
		Fix("To fix the state and finish:\n%s\nTo finish without that:\n%s", s.restoreLine(backup), s.commandLine("--resume", "--force"))}
}

// unsaved returns the state that the engine failed to store under this lease.
func (s *session) unsaved() (state tfstate.State, found bool) {
	if !s.workDir.owns(s.lease) {
		return state, false
	}
	_, state, err := tfstate.LoadBackup(unsavedPath(s.workDir.journal))
	return state, err == nil
}

func (s *session) showChanges(before, after tfstate.State) {
	changes := tfstate.Changes(before, after)
	switch {
	case before.Encrypted || after.Encrypted:
		s.printf("the state is encrypted, so its addresses are hidden; its serial went from %d to %d", before.Serial, after.Serial)
	case len(changes) == 0:
		s.printf("no resource changed in the state")
	default:
		for i, line := range changes {
			changes[i] = diagnose.Printable(line)
		}
		s.printf("changes in the state:\n%s", strings.Join(changes, "\n"))
	}
}
