package breakglass

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/kubemint/kubemint/internal/app/breakglass/stack"
	"github.com/kubemint/kubemint/internal/app/breakglass/tfstate"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/retry"
	"github.com/kubemint/kubemint/internal/cluster/kube"
)

const (
	poll     = time.Second
	reminder = 30 * time.Second
	// podGrace is how long a run may be claimed without a pod to do it.
	podGrace = 30 * time.Second
)

// suspendAndLock suspends the object, waits until nothing runs, and takes the state's lock.
func (s *session) suspendAndLock(ctx context.Context, location *tfstate.Location, abandoned *lease) error {
	// To find a missing permission while the object is untouched.
	if err := s.checkIdle(ctx, location); err != nil && !busy(err) {
		return err
	}
	if abandoned != nil {
		if err := s.unlock(ctx, abandoned); err != nil {
			return err
		}
	}
	if err := s.suspend(ctx, location, abandoned); err != nil {
		return err
	}
	if !s.NoWait {
		return s.awaitIdle(ctx, location)
	}
	err := s.lock(ctx)
	if diagnose.Has[tfstate.Lock](err) {
		s.printf("warning: %v", err)
		return nil
	}
	return err
}

func busy(err error) bool {
	return diagnose.Has[stack.Run](err) || diagnose.Has[tfstate.Lock](err)
}

func (s *session) checkIdle(ctx context.Context, location *tfstate.Location) error {
	if location != nil {
		if err := location.CheckUnlocked(ctx, s.client); err != nil {
			return err
		}
	}
	return s.stack.CheckIdle(ctx)
}

// awaitIdle needs two quiet looks in a row: a run that began just before the
// suspension shows no sign at first.
func (s *session) awaitIdle(ctx context.Context, location *tfstate.Location) error {
	noPod := retry.Grace{Period: podGrace}
	stale := sync.OnceFunc(func() { s.printf("no runner has appeared in %s, so that report is taken to be stale", podGrace) })
	look := func() error {
		if err := s.reload(ctx); err != nil {
			return err
		}
		if err := s.checkHeld(s.stack); err != nil {
			return err
		}
		err := s.checkIdle(ctx, location)
		run, _ := errors.AsType[stack.Run](err)
		inGrace := noPod.Allows(run.NoPod)
		if run.NoPod && !inGrace {
			stale()
			return nil
		}
		return err
	}
	progress, quiet := s.newProgress(), s.lease.wasSuspended()
	for {
		err := look()
		if err == nil && !quiet {
			quiet = true
			retry.Sleep(ctx, poll)
			continue
		}
		if err == nil {
			err = s.lock(ctx)
		}
		if !busy(err) && !kube.Transient(err) {
			return err
		}
		quiet = false
		if !progress.wait(ctx, err) {
			return cmp.Or[error](ctx.Err(), diagnose.Failure("gave up after %s: %w", s.RunTimeout, err).
				Fix("Raise --run-timeout. If that run is dead, pass --no-wait; inside, `force-unlock ID` frees a lock that it has left."))
		}
	}
}

// A progress paces a wait. It tells of the reason when that changes, and now and then if not.
type progress struct {
	s             *session
	pauses        *retry.Backoff
	deadline, due time.Time
	reason        string
}

func (s *session) newProgress() *progress {
	return &progress{s: s, pauses: retry.NewBackoff(poll, poll), deadline: time.Now().Add(s.RunTimeout)}
}

// wait pauses once. It returns false if RunTimeout has passed or ctx has ended.
func (p *progress) wait(ctx context.Context, reason error) bool {
	if !time.Now().Before(p.deadline) {
		return false
	}
	if reason.Error() != p.reason || time.Now().After(p.due) {
		p.reason, p.due = reason.Error(), time.Now().Add(reminder)
		p.s.printf("waiting up to %s: %s", time.Until(p.deadline).Round(time.Second), p.reason)
	}
	return retry.Sleep(ctx, p.pauses.Next(reason))
}

// lock is not cut short by a signal: the server might act after we had looked
// for the lock to free it.
func (s *session) lock(ctx context.Context) error {
	if s.lease.Location == nil {
		return nil
	}
	lock := tfstate.Lock{ID: s.lease.lockID(), Operation: "kubemint break-glass", Who: s.lease.Machine, Created: now()}
	return s.retry(ctx, func(ctx context.Context) error { return s.lease.Location.Lock(ctx, s.client, lock) })
}

// unlock frees the lock that h's own kubemint took, and never an engine's.
func (s *session) unlock(ctx context.Context, l *lease) error {
	if l.Location == nil {
		return nil
	}
	return s.retry(ctx, func(ctx context.Context) error { return l.Location.Unlock(ctx, s.client, l.lockID()) })
}

// currentLock returns the state's lock, if it is seen to have one.
func (s *session) currentLock(ctx context.Context) (lock tfstate.Lock, locked bool) {
	if s.lease.Location == nil {
		return lock, false
	}
	return errors.AsType[tfstate.Lock](s.lease.Location.CheckUnlocked(ctx, s.client))
}

func (s *session) unlockAdvice(lock tfstate.Lock) string {
	return "A restore needs the lock. If its holder is abandoned, free it with:\n" + s.lease.Location.UnlockCommand(lock)
}
