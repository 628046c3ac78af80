package breakglass

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/kubemint/kubemint/internal/app/breakglass/resource"
	"github.com/kubemint/kubemint/internal/app/breakglass/tfstate"
	"github.com/kubemint/kubemint/internal/base/diagnose"
)

// Restore puts the backup at path in place of the state, which it backs up in
// turn. It also finishes a session that has died.
func Restore(ctx context.Context, o Options, path string) error {
	path = o.Request.Env.Abs(path)
	b, state, err := tfstate.LoadBackup(path)
	if err != nil {
		return err
	}
	return withSession(ctx, o, func(s *session) error {
		abandoned, err := s.restore(ctx, b, state)
		if err == nil {
			s.printf("restored the state as it was at %s", b.Taken.Format(time.RFC3339))
		}
		return s.worse(ctx, err, s.finish(ctx, ending{backup: path, keepSuspended: abandoned != nil && err != nil}))
	})
}

// restore also returns the abandoned lease that it found, if any.
func (s *session) restore(ctx context.Context, b tfstate.Backup, state tfstate.State) (*lease, error) {
	if b.Object != s.object() {
		return nil, diagnose.Usage("that is a backup of %q, not of %s", b.Object, s.object()).Fix("Check the name and -n.")
	}
	abandoned, err := s.findAbandoned(ctx)
	if err != nil {
		return nil, err
	}
	if b.Location == nil {
		return abandoned, s.restoreOther(ctx, b, state, abandoned)
	}
	return abandoned, s.restoreSecrets(ctx, b, state, abandoned)
}

func (s *session) restoreSecrets(ctx context.Context, b tfstate.Backup, state tfstate.State, abandoned *lease) error {
	if _, _, err := s.readReplaced(ctx, b, state); err != nil {
		return err
	}
	if err := s.suspendAndLock(ctx, b.Location, abandoned); err != nil {
		return err
	}
	// With --no-wait, suspendAndLock does without the lock. A write cannot.
	err := s.lock(ctx)
	if lock, locked := errors.AsType[tfstate.Lock](err); locked {
		return diagnose.Failure("%w", err).Fix("%s", s.unlockAdvice(lock))
	}
	if err != nil {
		return err
	}
	if err := s.backUpReplaced(ctx, b, state); err != nil {
		return err
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	s.step = stepWriting
	return s.retry(ctx, func(ctx context.Context) error { return b.Location.Write(ctx, s.client, b.Copy) })
}

func (s *session) backUpReplaced(ctx context.Context, b tfstate.Backup, state tfstate.State) error {
	live, current, err := s.readReplaced(ctx, b, state)
	if err != nil || len(live.Data) == 0 {
		return err
	}
	if current != nil {
		return s.backUp(live, *current)
	}
	if err := s.save(live); err != nil {
		return err
	}
	s.printf("kept the damaged state in %s", s.lease.Backup)
	return nil
}

// readReplaced returns what b would replace, with its state unless that is missing or damaged.
func (s *session) readReplaced(ctx context.Context, b tfstate.Backup, state tfstate.State) (tfstate.Copy, *tfstate.State, error) {
	live, err := b.Location.Read(ctx, s.client)
	if err != nil && !resource.Missing(err) {
		return live, nil, err
	}
	current, err := tfstate.Open(live.Data)
	if errors.Is(err, tfstate.ErrDamaged) {
		return live, nil, s.checkLineage(b, state, current)
	}
	s.runner = tfstate.Writer(live, current)
	return live, &current, cmp.Or(err, s.checkLineage(b, state, current))
}

// checkLineage guards against a stack of the same name in another cluster. Neither
// sign is needed alone: objects are made anew, and so are states that were lost.
func (s *session) checkLineage(b tfstate.Backup, state, current tfstate.State) error {
	if s.Force || b.UID == string(s.stack.Metadata.UID) || state.Lineage == current.Lineage {
		return nil
	}
	return diagnose.Usage("that backup, taken at %q, matches neither this object's UID nor its state's lineage", b.Server).
		Fix("Check the cluster. If the stack was made anew, add --force.")
}

// restoreOther is for a backend that only the engine can write.
func (s *session) restoreOther(ctx context.Context, b tfstate.Backup, state tfstate.State, abandoned *lease) error {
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
	if err := s.enter(ctx, abandoned); err != nil {
		return err
	}
	if err := s.checkLineage(b, state, *s.backedUp); err != nil {
		return err
	}
	s.step = stepWriting
	return s.push(ctx, text)
}
