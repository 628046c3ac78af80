package breakglass

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/kubemint/kubemint/internal/diagnose"
	"github.com/kubemint/kubemint/internal/fsutil"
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
	if err == nil || s.hold == nil || diagnose.Has[doubt](err) {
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
			_, s.pulled, s.pullErr = s.pull(ctx)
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
	s.loans.Remove()
	if fsutil.Trusted(s.desk.secrets) == nil {
		fsutil.Sweep(ctx, s.desk.secrets) // those of a killed session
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
	if s.exposed {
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
