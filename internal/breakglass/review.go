package breakglass

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/kubemint/kubemint/internal/breakglass/resource"
	"github.com/kubemint/kubemint/internal/breakglass/tfstate"
	"github.com/kubemint/kubemint/internal/diagnose"
)

// A doubt is a reason to leave the object suspended. It has its own remedy.
type doubt struct{ error }

func (d doubt) Unwrap() error { return d.error }

// review shows what has changed in the state. It fails if the controller, let
// loose on that state, would make again what exists already.
func (s *session) review(ctx context.Context) error {
	place := s.hold.Place
	after, err := s.pulled, s.pullErr
	if place != nil {
		err = s.insist(ctx, func(ctx context.Context) error {
			c, err := place.Read(ctx, s.client)
			if err == nil {
				after, err = tfstate.Open(c.Data)
			}
			return err
		})
	}
	broken := resource.Missing(err) || errors.Is(err, tfstate.ErrDamaged)
	unsaved, rescued := s.unsaved()
	switch {
	case s.Force:
	case err != nil && !broken && place != nil:
		return err
	case rescued && (err != nil || unsaved.Serial > after.Serial):
		return s.staySuspended(ctx, errors.New("the backend lacks what the engine failed to store"), unsavedPath(s.desk.journal))
	case broken:
		return s.staySuspended(ctx, err, cmp.Or(s.restoring, s.hold.Backup))
	}
	if err != nil {
		s.say("warning: cannot tell what has changed: %v", err)
	} else if s.before != nil {
		s.showChanges(*s.before, after)
	}
	if lock, locked := s.lockInPlace(ctx); locked {
		s.say("warning: %v\nThe controller cannot run until it is free. If its holder is dead, open a shell with --no-wait, and run `force-unlock ID`.", lock)
	}
	return nil
}

func (s *session) staySuspended(ctx context.Context, reason error, backup string) error {
	// An engine that could not store its state has seldom freed its lock. Doing so
	// from inside would mean resuming first.
	if lock, locked := s.lockInPlace(ctx); locked {
		s.say("%v\n%s", lock, s.unlockAdvice(lock))
	}
	return doubt{diagnose.Failure("%s stays suspended: %w", s.ref, reason).
		Fix("To mend the state and finish:\n%s\nTo finish without that:\n%s", s.restoreLine(backup), s.commandLine("--resume", "--force"))}
}

// unsaved returns the state that was rescued from this hold's folder.
func (s *session) unsaved() (state tfstate.State, rescued bool) {
	if !s.desk.wrote(s.hold) {
		return state, false
	}
	_, state, err := tfstate.LoadBackup(unsavedPath(s.desk.journal))
	return state, err == nil
}

func (s *session) showChanges(before, after tfstate.State) {
	switch changes := tfstate.Changes(before, after); {
	case before.Encrypted || after.Encrypted:
		s.say("the state is encrypted, so its addresses are hidden; its serial went from %d to %d", before.Serial, after.Serial)
	case len(changes) == 0:
		s.say("no resource changed in the state")
	default:
		for i, line := range changes {
			changes[i] = diagnose.Printable(line)
		}
		s.say("changes in the state:\n%s", strings.Join(changes, "\n"))
	}
}
