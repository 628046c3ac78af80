package breakglass

import (
	"context"

	"github.com/kubemint/kubemint/internal/app/breakglass/tfstate"
	"github.com/kubemint/kubemint/internal/base/diagnose"
)

// Resume finishes a session that was killed or disconnected, on this machine or another.
func Resume(ctx context.Context, o Options) error {
	return withSession(ctx, o, func(s *session) error {
		err := s.adopt(ctx)
		return s.worse(ctx, err, s.finish(ctx, ending{}))
	})
}

// adopt makes an abandoned lease ours to finish.
func (s *session) adopt(ctx context.Context) error {
	abandoned, err := s.findAbandoned(ctx)
	if err != nil {
		return err
	}
	journal := s.workDir.journal
	if abandoned == nil {
		if journal != nil {
			if err := s.unlock(ctx, journal); err != nil {
				return err
			}
		}
		s.workDir.clearJournal()
		s.printf("nobody holds %s, so suspend is left as it is: %t", s.ref, s.stack.Suspended())
		return nil
	}
	s.printf("finishing for %s", abandoned)
	s.lease, s.step = abandoned, stepWriting
	if !s.workDir.owns(abandoned) {
		s.printf("the backup is %s on that machine, where --resume also removes the folder with the secrets",
			diagnose.Printable(abandoned.Backup))
		return nil
	}
	if _, state, err := tfstate.LoadBackup(journal.Backup); err == nil {
		s.backedUp = &state
	}
	return nil
}
