package breakglass

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/kubemint/kubemint/internal/breakglass/stack"
	"github.com/kubemint/kubemint/internal/breakglass/tfstate"
	"github.com/kubemint/kubemint/internal/diagnose"
	"github.com/kubemint/kubemint/internal/kube"
	"github.com/kubemint/kubemint/internal/retry"
)

const (
	poll     = time.Second
	reminder = 30 * time.Second
	// podGrace is how long a run may be claimed without a pod to do it.
	podGrace = 30 * time.Second
)

// seize suspends the object, waits until nothing runs, and takes the state's lock.
func (s *session) seize(ctx context.Context, place *tfstate.Place, dead *hold) error {
	// To find a missing permission while the object is untouched.
	if err := s.checkIdle(ctx, place); err != nil && !busy(err) {
		return err
	}
	if dead != nil {
		if err := s.unlock(ctx, dead); err != nil {
			return err
		}
	}
	if err := s.suspend(ctx, place, dead); err != nil {
		return err
	}
	if !s.NoWait {
		return s.awaitIdle(ctx, place)
	}
	err := s.lock(ctx)
	if diagnose.Has[tfstate.Lock](err) {
		s.say("warning: %v", err)
		return nil
	}
	return err
}

func busy(err error) bool {
	return diagnose.Has[stack.Run](err) || diagnose.Has[tfstate.Lock](err)
}

func (s *session) checkIdle(ctx context.Context, place *tfstate.Place) error {
	if place != nil {
		if err := place.CheckUnlocked(ctx, s.client); err != nil {
			return err
		}
	}
	return s.stack.CheckIdle(ctx)
}

// awaitIdle needs two quiet looks in a row: a run that began just before the
// suspension shows no sign at first.
func (s *session) awaitIdle(ctx context.Context, place *tfstate.Place) error {
	noPod, quiet := retry.Grace{Period: podGrace}, s.hold.wasSuspended()
	stale := sync.OnceFunc(func() { s.say("no runner has appeared in %s, so that report is taken to be stale", podGrace) })
	look := func() error {
		if err := s.reload(ctx); err != nil {
			return err
		}
		if err := s.checkHeld(s.stack); err != nil {
			return err
		}
		err := s.checkIdle(ctx, place)
		if run, _ := errors.AsType[stack.Run](err); !noPod.Allows(run.NoPod) && run.NoPod {
			stale()
			return nil
		}
		return err
	}
	progress := s.newProgress()
	for {
		err := look()
		if err == nil && quiet {
			if err = s.lock(ctx); err == nil {
				return nil
			}
		}
		quiet = err == nil
		switch {
		case quiet:
		case !busy(err) && !kube.Transient(err):
			return err
		case progress.expired():
			return diagnose.Failure("gave up after %s: %w", s.RunTimeout, err).
				Fix("Raise --run-timeout. If that run is dead, pass --no-wait; inside, `force-unlock ID` frees a lock that it has left.")
		default:
			progress.show(err)
		}
		if err := pause(ctx); err != nil {
			return err
		}
	}
}

func pause(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(poll):
		return nil
	}
}

// A progress tells of a wait when its reason changes, and now and then if not.
type progress struct {
	s             *session
	deadline, due time.Time
	reason        string
}

func (s *session) newProgress() *progress {
	return &progress{s: s, deadline: time.Now().Add(s.RunTimeout)}
}

func (p *progress) expired() bool { return !time.Now().Before(p.deadline) }

func (p *progress) show(reason error) {
	if reason.Error() != p.reason || time.Now().After(p.due) {
		p.reason, p.due = reason.Error(), time.Now().Add(reminder)
		p.s.say("waiting up to %s: %s", time.Until(p.deadline).Round(time.Second), p.reason)
	}
}

// lock is not cut short by a signal: the server might act after we had looked
// for the lock to free it.
func (s *session) lock(ctx context.Context) error {
	if s.hold.Place == nil {
		return nil
	}
	return s.insist(ctx, func(ctx context.Context) error {
		return s.hold.Place.Lock(ctx, s.client, tfstate.Lock{ID: s.hold.lockID(), Operation: "kubemint break-glass", Who: s.hold.Machine, Created: now()})
	})
}

// unlock frees the lock that h's own kubemint took, and never an engine's.
func (s *session) unlock(ctx context.Context, h *hold) error {
	if h.Place == nil {
		return nil
	}
	return s.insist(ctx, func(ctx context.Context) error { return h.Place.Unlock(ctx, s.client, h.lockID()) })
}

// lockInPlace returns the state's lock, if it is seen to have one.
func (s *session) lockInPlace(ctx context.Context) (lock tfstate.Lock, locked bool) {
	if s.hold.Place == nil {
		return lock, false
	}
	return errors.AsType[tfstate.Lock](s.hold.Place.CheckUnlocked(ctx, s.client))
}

func (s *session) unlockAdvice(lock tfstate.Lock) string {
	return "A restore needs the lock. If its holder is dead, free it with:\n" + s.hold.Place.UnlockCommand(lock)
}
