package breakglass

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/kubemint/kubemint/internal/breakglass/resource"
	"github.com/kubemint/kubemint/internal/breakglass/tfstate"
	"github.com/kubemint/kubemint/internal/diagnose"
	"github.com/kubemint/kubemint/internal/proc"
)

// finish undoes as much as the session has done, whatever has become of ctx.
func (s *session) finish(ctx context.Context) error {
	ctx = context.WithoutCancel(ctx)
	if s.stopBeat != nil {
		defer s.stopBeat()
	}
	err := s.leaveFolder(ctx)
	if err == nil && s.hold != nil {
		err = s.leaveObject(ctx)
	}
	if err == nil || s.hold == nil {
		return err
	}
	if _, refused := errors.AsType[doubt](err); refused {
		return err
	}
	return diagnose.Failure("%s may still be suspended: %w", s.ref, err).Fix("Once that is settled, finish with:\n%s", s.commandLine("--resume"))
}

func (s *session) leaveFolder(ctx context.Context) error {
	if !s.seated {
		return nil
	}
	if s.module != nil {
		s.module.Close()
		if s.exposed && s.module.Backend.Place == nil {
			_, after, err := s.pull(ctx)
			s.showChanges(after, err)
		}
	}
	return s.clearDesk(ctx)
}

// sitDown takes the desk, and clears what a killed session has left on it.
func (s *session) sitDown(ctx context.Context) error {
	if err := s.desk.take(); err != nil {
		return err
	}
	err := s.clearDesk(ctx)
	s.seated = err == nil
	return err
}

func (s *session) clearDesk(ctx context.Context) error {
	if err := s.awaitStragglers(ctx); err != nil {
		return err
	}
	unsaved, err := s.desk.rescue()
	if err != nil {
		return err
	}
	if unsaved != "" {
		s.say("warning: the engine failed to store a state, which is now in %s", unsaved)
	}
	if err := s.desk.wipe(); err != nil {
		s.say("warning: remove %s yourself, since it holds secrets: %v", s.desk.work(), err)
	}
	return nil
}

// awaitStragglers waits for an engine that has outlived the command or kubemint.
// Without its folder it could not store what it has done. Neither sign is enough
// alone: a daemon stays tethered, and a killed engine leaves its lock.
func (s *session) awaitStragglers(ctx context.Context) error {
	if s.desk.journal == nil || s.desk.journal.Place == nil || s.Force {
		return nil
	}
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	for progress := s.newProgress(); proc.Tethered(s.desk.work(tetherFile)); {
		err := s.desk.journal.Place.CheckUnlocked(ctx, s.client)
		if err == nil {
			break
		}
		err = fmt.Errorf("something that was started inside still runs, and %w", err)
		if progress.show(err); progress.expired() || pause(ctx) != nil {
			return diagnose.Failure("%w", err).Fix("Let it end, or end it.")
		}
	}
	return nil
}

func (s *session) leaveObject(ctx context.Context) error {
	// If the suspension itself was refused, so may be everything else here.
	if s.stopBeat != nil || s.exposed {
		if err := s.unlock(ctx, s.hold); err != nil {
			return err
		}
	}
	if s.exposed && s.hold.Place != nil {
		if err := s.review(ctx); err != nil {
			return err
		}
	}
	if s.keepHold {
		return doubt{diagnose.Failure("%s stays suspended", s.ref).Fix("Restore again, or leave the state as it is with:\n%s", s.commandLine("--resume"))}
	}
	if s.stopBeat != nil {
		s.stopBeat()
	}
	released, err := s.release(ctx)
	if err != nil {
		return err
	}
	s.desk.forget()
	switch {
	case released && s.hold.wasSuspended():
		s.say("%s stays suspended, as it was", s.ref)
	case released:
		s.say("resumed %s", s.ref)
	case s.stopBeat != nil:
		s.say("warning: this session no longer held %s, so suspend is left as it is", s.ref)
	}
	return nil
}

// A doubt is a reason to leave the object suspended. It has its own remedy.
type doubt struct{ error }

func (d doubt) Unwrap() error { return d.error }

// review shows what has changed in the Secret. It fails if the controller, let
// loose on that state, would make again what exists already.
func (s *session) review(ctx context.Context) error {
	place := s.hold.Place
	var after tfstate.State
	err := s.insist(ctx, func(ctx context.Context) error {
		c, err := place.Read(ctx, s.client)
		if err == nil {
			after, err = tfstate.Open(c.Data)
		}
		return err
	})
	broken := resource.Missing(err) || errors.Is(err, tfstate.ErrDamaged)
	remedy := s.hold.Backup
	if unsaved, ok := s.unsaved(); ok && (broken || err == nil && unsaved.Serial > after.Serial) {
		broken, remedy, err = true, unsavedPath(s.hold), errors.New("the Secret lacks what the engine failed to store")
	}
	switch {
	case s.Force || err == nil:
	case broken:
		return doubt{diagnose.Failure("%s stays suspended: %w", s.ref, err).
			Fix("To mend the state and finish:\n%s\nTo finish without that:\n%s", s.restoreLine(remedy), s.commandLine("--resume", "--force"))}
	default:
		return err
	}
	s.showChanges(after, err)
	if lock, locked := errors.AsType[tfstate.Lock](place.CheckUnlocked(ctx, s.client)); locked {
		s.say("warning: %v\nThe controller cannot run until it is free. If its holder is dead, open a shell with --no-wait, and run `force-unlock ID`.", lock)
	}
	return nil
}

// unsaved returns the state that was rescued from this hold's folder.
func (s *session) unsaved() (tfstate.State, bool) {
	if !s.desk.wrote(s.hold) {
		return tfstate.State{}, false
	}
	_, state, err := tfstate.LoadBackup(unsavedPath(s.desk.journal))
	return state, err == nil
}

func (s *session) showChanges(after tfstate.State, err error) {
	if err != nil {
		s.say("warning: cannot tell what has changed: %v", err)
		return
	}
	if s.before == nil {
		return
	}
	switch changes := tfstate.Changes(*s.before, after); {
	case s.before.Encrypted || after.Encrypted:
		s.say("the state is encrypted, so its addresses are hidden; its serial went from %d to %d", s.before.Serial, after.Serial)
	case len(changes) == 0:
		s.say("no resource changed in the state")
	default:
		for i, line := range changes {
			changes[i] = diagnose.Printable(line)
		}
		s.say("changes in the state:\n%s", strings.Join(changes, "\n"))
	}
}
