package breakglass

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubemint/kubemint/internal/app/breakglass/tfstate"
	"github.com/kubemint/kubemint/internal/base/diagnose"
)

// enter suspends the object, backs its state up and initialises the module.
func (s *session) enter(ctx context.Context, abandoned *lease) error {
	location := s.module.Backend.Location
	if err := s.suspendAndLock(ctx, location, abandoned); err != nil {
		return err
	}
	if location == nil {
		return s.enterOther(ctx)
	}
	c, state, err := s.readSecret(ctx)
	if err != nil {
		return err
	}
	if err := s.backUp(c, state); err != nil {
		return err
	}
	if c.Engine != "" && c.Engine != s.Engine {
		s.printf("warning: %s wrote this state, and may not be able to read what %s writes", c.Engine, s.Engine)
	}
	wanted := labels.Set(s.module.Backend.Labels)
	if !labels.SelectorFromSet(wanted).Matches(labels.Set(c.Labels)) {
		s.printf("warning: the backend's labels are %q, and %s lacks some\nA runner with Terraform would not find this state.", wanted, location)
	}
	if err := s.module.Connect(location.BackendLabels(c), s.workDir.path(kubeconfigFile)); err != nil {
		return err
	}
	// An engine that finds no state stores an empty one, even in init. For that
	// it needs the lock, which is ours until it has shown that it finds this one.
	_, seen, err := s.initialise(ctx)
	if err != nil && !errors.Is(err, tfstate.ErrDamaged) {
		return err
	}
	if seen.Lineage != state.Lineage || seen.Len() == 0 && state.Len() > 0 {
		return s.misread()
	}
	return s.unlock(ctx, s.lease)
}

// enterOther is for a backend that only the engine can read.
func (s *session) enterOther(ctx context.Context) error {
	text, state, err := s.initialise(ctx)
	if errors.Is(err, tfstate.ErrDamaged) {
		return diagnose.Failure("%s finds no state in the %q backend", s.Engine, s.module.Backend.Type).
			Fix("Check that your credentials for it are for the runner's account.")
	}
	if err != nil {
		return err
	}
	return s.backUp(tfstate.Copy{Engine: s.Engine, Data: tfstate.Compress(text)}, state)
}

func (s *session) backUp(c tfstate.Copy, state tfstate.State) error {
	if err := s.save(c); err != nil {
		return err
	}
	s.backedUp = &state
	s.printf("backed the state up to %s\nTo put it back, once you have left:\n%s", s.lease.Backup, s.restoreLine(s.lease.Backup))
	return nil
}

func (s *session) save(c tfstate.Copy) error {
	b := tfstate.Backup{
		Taken: now(), Server: s.access.Cluster.Server, Object: s.object(), UID: string(s.stack.Metadata.UID),
		Location: s.lease.Location, Copy: c,
	}
	return b.Save(s.lease.Backup)
}

func (s *session) object() string { return fmt.Sprint(s.ref.Namespace, "/", s.ref.Name) }
