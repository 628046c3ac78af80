package breakglass

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"

	"github.com/kubemint/kubemint/internal/app/breakglass/tfstate"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/fsutil"
	"github.com/kubemint/kubemint/internal/base/proc"
)

// An ending is what finish must know beyond the session's step.
type ending struct {
	// backup is the one to offer if the state is broken. By default it is the lease's.
	backup string
	// keepSuspended is for a restore that took over an abandoned lease, and failed.
	keepSuspended bool
	// pulled is the state in another backend, as read before the module was removed.
	pulled  tfstate.State
	pullErr error
}

// finish undoes the steps that the session has taken, whatever has become of ctx.
func (s *session) finish(ctx context.Context, e ending) error {
	ctx = context.WithoutCancel(ctx)
	defer s.stopHeartbeat()
	if s.step < stepAcquired {
		return nil
	}
	e.pullErr = errors.New("that backend can be read only from inside")
	if s.module != nil {
		s.module.Close()
		if s.step == stepWriting && s.module.Backend.Location == nil {
			_, e.pulled, e.pullErr = s.pull(ctx)
		}
	}
	err := s.clearWorkDir(ctx)
	if s.step < stepSuspending {
		return err
	}
	defer s.tellOfBackup()
	if err == nil {
		err = s.resumeObject(ctx, e)
	}
	if err == nil || diagnose.Has[suspendedError](err) {
		return err
	}
	return diagnose.Failure("%s may still be suspended: %w", s.ref, err).
		Fix("Once that is settled, finish with:\n%s", s.commandLine("--resume"))
}

// tellOfBackup comes last, since the line from the session's start has long scrolled away.
func (s *session) tellOfBackup() {
	if _, err := os.Stat(s.lease.Backup); err == nil {
		s.printf("the backup stays in %s\nIt holds the state's secrets unencrypted, so delete it once you are sure of your change.",
			s.lease.Backup)
	}
}

// acquire locks the work folder, and clears what a killed session has left in it.
func (s *session) acquire(ctx context.Context) error {
	if err := s.workDir.acquire(); err != nil {
		return err
	}
	if err := s.clearWorkDir(ctx); err != nil {
		return err
	}
	s.step = stepAcquired
	return nil
}

func (s *session) clearWorkDir(ctx context.Context) error {
	if err := s.awaitChildren(ctx); err != nil {
		return err
	}
	unsaved, err := s.workDir.backUpUnsaved()
	if err != nil {
		return err
	}
	if unsaved != "" {
		s.printf("warning: the engine failed to store a state, which is now in %s", unsaved)
	}
	s.tempFiles.Remove()
	if err := s.workDir.wipe(); err != nil {
		s.printf("warning: remove %s yourself, since it holds secrets: %v", s.workDir.path(), err)
	}
	if fsutil.Trusted(s.workDir.secrets) == nil {
		fsutil.Sweep(ctx, s.workDir.secrets) // those of a killed session
	}
	return nil
}

// awaitChildren waits for an engine that has outlived the command or kubemint.
// Without its folder it could not store what it has done. Neither sign is enough
// alone: a daemon stays tethered, and a killed engine leaves its lock.
func (s *session) awaitChildren(ctx context.Context) error {
	journal := s.workDir.journal
	if journal == nil || journal.Location == nil || s.Force {
		return nil
	}
	ctx, stop := s.untilSignal(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	progress := s.newProgress()
	for proc.Tethered(s.workDir.path(tetherFile)) {
		err := journal.Location.CheckUnlocked(ctx, s.client)
		if err == nil {
			break
		}
		err = fmt.Errorf("something that was started inside still runs, and %w", err)
		if !progress.wait(ctx, err) {
			return diagnose.Failure("%w", err).Fix("Let it end, or end it.")
		}
	}
	return nil
}

func (s *session) resumeObject(ctx context.Context, e ending) error {
	// If the suspension itself was refused, so may be everything else here.
	if s.step >= stepSuspended {
		if err := s.unlock(ctx, s.lease); err != nil {
			return err
		}
	}
	if s.step == stepWriting {
		if err := s.review(ctx, e); err != nil {
			return err
		}
	}
	if e.keepSuspended {
		return suspendedError{diagnose.Failure("%s stays suspended", s.ref).
			Fix("Restore again, or leave the state as it is with:\n%s", s.commandLine("--resume"))}
	}
	s.stopHeartbeat()
	released, err := s.release(ctx)
	if err != nil {
		return err
	}
	s.workDir.clearJournal()
	switch {
	case released && s.lease.wasSuspended():
		s.printf("%s stays suspended, as it was", s.ref)
	case released:
		s.printf("resumed %s", s.ref)
	case s.step >= stepSuspended:
		s.printf("warning: this session no longer held %s, so suspend is left as it is", s.ref)
	}
	return nil
}
