package breakglass

import (
	"context"
	"errors"

	"github.com/kubemint/kubemint/internal/breakglass/tfstate"
	"github.com/kubemint/kubemint/internal/diagnose"
)

// Resume finishes a session that was killed or cut off, on this machine or another.
func Resume(ctx context.Context, o Options) error {
	return attend(ctx, o, func(ctx context.Context, s *session) error {
		return s.conclude(ctx, s.adopt(ctx), s.finish(ctx))
	})
}

// adopt makes the dead session's hold ours to finish.
func (s *session) adopt(ctx context.Context) error {
	dead, err := s.findAbandoned(ctx)
	if err != nil {
		return err
	}
	if dead == nil {
		if own := s.desk.journal; own != nil {
			if err := s.unlock(ctx, own); err != nil {
				return err
			}
		}
		s.desk.forget()
		s.say("nobody holds %s, so suspend is left as it is: %t", s.ref, s.stack.Suspended())
		return nil
	}
	s.say("finishing for %s", dead)
	s.hold, s.exposed, s.pullErr = dead, true, errors.New("that backend can be read only from inside")
	if !s.desk.wrote(dead) {
		s.say("the backup is %s on that machine, where --resume also removes the folder with the secrets", diagnose.Printable(dead.Backup))
	} else if _, before, err := tfstate.LoadBackup(s.desk.journal.Backup); err == nil {
		s.before = &before
	}
	return nil
}
