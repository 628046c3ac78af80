package breakglass

import (
	"cmp"
	"context"
	"crypto/rand"
	"net/http"
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"time"

	"github.com/kubemint/kubemint/internal/breakglass/resource"
	"github.com/kubemint/kubemint/internal/breakglass/stack"
	"github.com/kubemint/kubemint/internal/breakglass/tfstate"
	"github.com/kubemint/kubemint/internal/diagnose"
	"github.com/kubemint/kubemint/internal/kube"
)

// holdOn returns nil if nobody holds the object.
func holdOn(object *stack.Stack) (*hold, error) {
	text, held := object.Metadata.Annotations[holdAnnotation]
	if !held {
		return nil, nil
	}
	h, err := parseHold(text)
	if err != nil {
		return nil, diagnose.Failure("the object's annotation %s %w", holdAnnotation, err).
			Fix("Upgrade kubemint. Or, once nobody is at work on it, remove the annotation and set spec.suspend by hand.")
	}
	return h, nil
}

// checkFree fails if the object has a hold other than the expected one.
func (s *session) checkFree(expected *hold) error {
	h, err := holdOn(s.stack)
	if err != nil || h == nil || expected != nil && h.ID == expected.ID {
		return err
	}
	return s.heldBy(h).Fix("Ask them. If that session has died, finish it with:\n%s", s.commandLine("--resume"))
}

func (s *session) heldBy(h *hold) *diagnose.Error {
	return diagnose.Failure("%s is held by %s, last heard from %s ago", s.ref, h, max(0, time.Since(h.Renewed).Round(time.Second)))
}

// findAbandoned returns the object's hold, if it has one whose holder is gone.
func (s *session) findAbandoned(ctx context.Context) (*hold, error) {
	// First, so that the secrets go even if the cluster is out of reach.
	if err := s.sitDown(ctx); err != nil {
		return nil, err
	}
	if err := s.connect(ctx); err != nil {
		return nil, err
	}
	h, err := holdOn(s.stack)
	// A holder on this machine would still have the desk.
	if err != nil || h == nil || s.Force || s.desk.wrote(h) || time.Since(h.Renewed) > silence {
		return h, err
	}
	return nil, s.heldBy(h).Fix("That session seems to be alive. Try again after %s of silence, or add --force if you know that it is dead.", silence)
}

// suspend puts a hold on the object, in place of a dead one if that is given.
func (s *session) suspend(ctx context.Context, place *tfstate.Place, dead *hold) error {
	h := hold{Format: holdFormat, ID: strings.ToLower(rand.Text()), User: s.whoami(ctx), Machine: machine(), PID: os.Getpid(),
		Since: now(), Renewed: now(), Place: place, Path: filepath.ToSlash(s.stack.Path())}
	h.Backup = s.desk.backupPath(s.ref, h)
	if err := ctx.Err(); err != nil {
		return err
	}
	read := s.stack.Metadata
	err := s.insist(ctx, func(ctx context.Context) error {
		if err := s.reload(ctx); err != nil {
			return err
		}
		// An attempt whose reply was lost may have worked.
		if current, _ := holdOn(s.stack); current != nil && current.ID == h.ID {
			return nil
		}
		if err := s.checkFree(dead); err != nil {
			return err
		}
		if fresh := s.stack.Metadata; fresh.UID != read.UID || fresh.Generation != read.Generation {
			return diagnose.Failure("%s changed while it was being read", s.ref).Fix("Run the command again.")
		}
		if h.Suspend = s.stack.Spec.Suspend; dead != nil {
			h.Suspend = dead.Suspend
		}
		if err := s.desk.record(h); err != nil {
			return err
		}
		s.hold = &h
		return s.stack.Mark(ctx, new(true), holdAnnotation, new(h.encode()))
	})
	if err != nil {
		return err
	}
	if h.wasSuspended() {
		s.say("holding %s, which was suspended already", s.ref)
	} else {
		s.say("suspended %s", s.ref)
	}
	beating, stop := context.WithCancel(context.WithoutCancel(ctx))
	s.stopBeat = stop
	go s.beat(beating, h)
	return nil
}

// beat shows other machines that the holder lives, and warns the operator once
// the object is no longer protected.
func (s *session) beat(ctx context.Context, h hold) {
	warned := false
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(heartbeat):
		}
		object, err := stack.Get(ctx, s.client, s.ref)
		if err != nil || ctx.Err() != nil {
			continue
		}
		if err := s.checkHeld(object); err != nil && !warned {
			warned = true
			s.say("warning: %v\nThe controller may run at any moment. Stop, and leave.", err)
		}
		if s.holds(object) {
			h.Renewed = now()
			_ = object.Mark(ctx, object.Spec.Suspend, holdAnnotation, new(h.encode()))
		}
	}
}

func (s *session) holds(object *stack.Stack) bool {
	current, _ := holdOn(object)
	return current != nil && current.ID == s.hold.ID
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

// release takes the hold off, and puts suspend back. It reports whether the
// hold was still there.
func (s *session) release(ctx context.Context) (released bool, err error) {
	err = s.insist(ctx, func(ctx context.Context) error {
		switch err := s.reload(ctx); {
		case resource.Missing(err):
			return nil
		case err != nil || !s.holds(s.stack):
			return err
		}
		released = true
		return s.stack.Mark(ctx, s.hold.Suspend, holdAnnotation, nil)
	})
	return released, err
}

// whoami asks the cluster, which can answer from Kubernetes 1.28 on.
func (s *session) whoami(ctx context.Context) string {
	type review struct {
		Status struct{ UserInfo struct{ Username string } }
	}
	reply, _ := kube.Send[review](ctx, s.client, http.MethodPost, "/apis/authentication.k8s.io/v1/selfsubjectreviews", struct{}{})
	return cmp.Or(reply.Status.UserInfo.Username, "an unknown user")
}

func machine() string {
	host, _ := os.Hostname()
	if account, err := user.Current(); err == nil {
		return account.Username + "@" + host
	}
	return host
}
