package breakglass

import (
	"cmp"
	"context"
	"crypto/rand"
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"time"

	"github.com/kubemint/kubemint/internal/app/breakglass/resource"
	"github.com/kubemint/kubemint/internal/app/breakglass/stack"
	"github.com/kubemint/kubemint/internal/app/breakglass/tfstate"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/retry"
	"github.com/kubemint/kubemint/internal/cluster/access"
)

// leaseOn returns nil if nobody holds the object.
func leaseOn(object *stack.Stack) (*lease, error) {
	text, held := object.Metadata.Annotations[leaseAnnotation]
	if !held {
		return nil, nil
	}
	l, err := parseLease(text)
	if err != nil {
		return nil, diagnose.Failure("the object's annotation %s %w", leaseAnnotation, err).
			Fix("Upgrade kubemint. Or, once nobody is at work on it, remove the annotation and set spec.suspend by hand.")
	}
	return l, nil
}

// checkFree fails if the object has a lease other than the expected one.
func (s *session) checkFree(expected *lease) error {
	l, err := leaseOn(s.stack)
	if err != nil || l == nil || expected != nil && l.ID == expected.ID {
		return err
	}
	return s.heldBy(l).Fix("Ask them. If that session has died, finish it with:\n%s", s.commandLine("--resume"))
}

func (s *session) heldBy(l *lease) *diagnose.Error {
	return diagnose.Failure("%s is held by %s, last heard from %s ago", s.ref, l, max(0, time.Since(l.Renewed).Round(time.Second)))
}

// findAbandoned returns the object's lease, if it has one whose holder is gone.
func (s *session) findAbandoned(ctx context.Context) (*lease, error) {
	// First, so that the secrets go even if the cluster is out of reach.
	if err := s.acquire(ctx); err != nil {
		return nil, err
	}
	if err := s.connect(ctx); err != nil {
		return nil, err
	}
	l, err := leaseOn(s.stack)
	// A holder on this machine would still have the work folder locked.
	if err != nil || l == nil || s.Force || s.workDir.owns(l) || time.Since(l.Renewed) > leaseTimeout {
		return l, err
	}
	return nil, s.heldBy(l).
		Fix("That session seems to be alive. Try again after %s of silence, or add --force if you know that it is dead.", leaseTimeout)
}

// suspend puts a lease on the object, in place of an abandoned one if that is given.
func (s *session) suspend(ctx context.Context, location *tfstate.Location, abandoned *lease) error {
	l := lease{Format: leaseFormat, ID: strings.ToLower(rand.Text()), User: s.whoami(ctx), Machine: machine(), PID: os.Getpid(),
		Since: now(), Renewed: now(), Location: location, Runner: s.runner, Path: filepath.ToSlash(s.stack.Path())}
	l.Backup = s.workDir.backupPath(s.ref, l)
	if err := ctx.Err(); err != nil {
		return err
	}
	read := s.stack.Metadata
	err := s.retry(ctx, func(ctx context.Context) error {
		if err := s.reload(ctx); err != nil {
			return err
		}
		// An attempt whose reply was lost may have worked.
		if current, _ := leaseOn(s.stack); current != nil && current.ID == l.ID {
			return nil
		}
		if err := s.checkFree(abandoned); err != nil {
			return err
		}
		if s.stack.Metadata.UID != read.UID || s.stack.Metadata.Generation != read.Generation {
			return diagnose.Failure("%s changed while it was being read", s.ref).Fix("Run the command again.")
		}
		l.Suspend = s.stack.Spec.Suspend
		if abandoned != nil {
			l.Suspend, l.Runner = abandoned.Suspend, cmp.Or(abandoned.Runner, l.Runner)
		}
		if err := s.workDir.writeJournal(l); err != nil {
			return err
		}
		s.lease, s.step = &l, stepSuspending
		return s.stack.Mark(ctx, new(true), leaseAnnotation, new(l.encode()))
	})
	if err != nil {
		return err
	}
	if l.wasSuspended() {
		s.printf("holding %s, which was suspended already", s.ref)
	} else {
		s.printf("suspended %s", s.ref)
	}
	beating, stop := context.WithCancel(context.WithoutCancel(ctx))
	s.step, s.stopHeartbeat = stepSuspended, stop
	go s.heartbeat(beating, l)
	return nil
}

// heartbeat shows other machines that the holder lives, and warns the operator once
// the object is no longer protected.
func (s *session) heartbeat(ctx context.Context, l lease) {
	warned := false
	for retry.Sleep(ctx, heartbeatPeriod) {
		object, err := stack.Get(ctx, s.client, s.ref)
		if err != nil || ctx.Err() != nil {
			continue
		}
		if err := s.checkHeld(object); err != nil && !warned {
			warned = true
			s.printf("warning: %v\nThe controller may run at any moment. Stop, and leave.", err)
		}
		if s.holds(object) {
			l.Renewed = now()
			_ = object.Mark(ctx, object.Spec.Suspend, leaseAnnotation, new(l.encode()))
		}
	}
}

func (s *session) holds(object *stack.Stack) bool {
	current, _ := leaseOn(object)
	return current != nil && current.ID == s.lease.ID
}

func (s *session) checkHeld(object *stack.Stack) error {
	switch {
	case !s.holds(object):
		return diagnose.Failure("someone has ended this session's hold on %s", s.ref)
	case !object.Suspended():
		return diagnose.Failure("someone has resumed %s", s.ref).
			Fix("If Git says suspend: false, Flux puts that back: remove the line, or suspend the Kustomization first.")
	}
	return nil
}

// release takes the lease off, and puts suspend back. It reports whether the
// lease was still there.
func (s *session) release(ctx context.Context) (released bool, err error) {
	err = s.retry(ctx, func(ctx context.Context) error {
		err := s.reload(ctx)
		if resource.Missing(err) {
			return nil
		}
		if err != nil || !s.holds(s.stack) {
			return err
		}
		released = true
		return s.stack.Mark(ctx, s.lease.Suspend, leaseAnnotation, nil)
	})
	return released, err
}

// whoami asks the cluster, which can answer from Kubernetes 1.28 on.
func (s *session) whoami(ctx context.Context) string {
	user, _ := access.Whoami(ctx, s.client)
	return cmp.Or(user.Username, "an unknown user")
}

func machine() string {
	host, _ := os.Hostname()
	if account, err := user.Current(); err == nil {
		return account.Username + "@" + host
	}
	return host
}
