package breakglass

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/kubemint/kubemint/internal/breakglass/resource"
	"github.com/kubemint/kubemint/internal/breakglass/tfstate"
	"github.com/kubemint/kubemint/internal/diagnose"
)

// Restore puts the backup at path in place of the state, which it backs up in
// turn. It also finishes a dead session.
func Restore(ctx context.Context, o Options, path string) error {
	path = o.Request.Env.Abs(path)
	b, state, err := tfstate.LoadBackup(path)
	if err != nil {
		return err
	}
	return attend(ctx, o, func(ctx context.Context, s *session) error {
		s.restoring = path
		err := s.restore(ctx, b, state)
		if err == nil {
			s.keepHold = false
			s.say("restored the state as it was at %s", b.Taken.Format(time.RFC3339))
		}
		return s.conclude(ctx, err, s.finish(ctx))
	})
}

func (s *session) restore(ctx context.Context, b tfstate.Backup, state tfstate.State) error {
	if b.Object != s.object() {
		return diagnose.Usage("that is a backup of %q, not of %s", b.Object, s.object()).Fix("Check the name and -n.")
	}
	dead, err := s.findAbandoned(ctx)
	if err != nil {
		return err
	}
	s.keepHold = dead != nil
	if b.Place == nil {
		return s.restoreOther(ctx, b, state, dead)
	}
	if _, _, err := s.replaceable(ctx, b, state); err != nil {
		return err
	}
	if err := s.seize(ctx, b.Place, dead); err != nil {
		return err
	}
	// With --no-wait, seize does without the lock. A write cannot.
	if err := s.lock(ctx); err != nil {
		if lock, locked := errors.AsType[tfstate.Lock](err); locked {
			return diagnose.Failure("%w", err).Fix("%s", s.unlockAdvice(lock))
		}
		return err
	}
	live, before, err := s.replaceable(ctx, b, state)
	switch {
	case err != nil:
	case before != nil:
		err = s.backUp(live, *before)
	case len(live.Data) > 0:
		if err = s.save(live); err == nil {
			s.say("kept the damaged state in %s", s.hold.Backup)
		}
	}
	if err := cmp.Or(err, ctx.Err()); err != nil {
		return err
	}
	s.exposed = true
	return s.insist(ctx, func(ctx context.Context) error { return b.Place.Write(ctx, s.client, b.Copy) })
}

// replaceable returns what is in b's place, with its state unless that is
// missing or damaged.
func (s *session) replaceable(ctx context.Context, b tfstate.Backup, state tfstate.State) (tfstate.Copy, *tfstate.State, error) {
	live, err := b.Place.Read(ctx, s.client)
	if err != nil && !resource.Missing(err) {
		return live, nil, err
	}
	current, err := tfstate.Open(live.Data)
	if errors.Is(err, tfstate.ErrDamaged) {
		return live, nil, s.checkKin(b, state, current)
	}
	return live, &current, cmp.Or(err, s.checkKin(b, state, current))
}

// checkKin guards against a stack of the same name in another cluster. Neither
// sign is needed alone: objects are made anew, and so are states that were lost.
func (s *session) checkKin(b tfstate.Backup, state, current tfstate.State) error {
	if s.Force || b.UID == string(s.stack.Metadata.UID) || state.Lineage == current.Lineage {
		return nil
	}
	return diagnose.Usage("that backup, taken at %q, matches neither this object's UID nor its state's lineage", b.Server).
		Fix("Check the cluster. If the stack was made anew, add --force.")
}

// restoreOther is for a backend that only the engine can write.
func (s *session) restoreOther(ctx context.Context, b tfstate.Backup, state tfstate.State, dead *hold) error {
	text, err := tfstate.Decompress(b.Data)
	if err != nil {
		return err
	}
	if s.Engine == "" && (b.Engine == tfstate.Terraform || b.Engine == tfstate.Tofu) {
		s.Engine = b.Engine
	}
	if _, err := s.prepare(ctx); err != nil {
		return err
	}
	if err := s.enter(ctx, dead); err != nil {
		return err
	}
	if err := s.checkKin(b, state, *s.before); err != nil {
		return err
	}
	s.exposed = true
	return s.push(ctx, text)
}
