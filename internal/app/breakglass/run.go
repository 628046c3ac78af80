package breakglass

import "context"

// Run opens the stack for o.Command or a shell, and returns its exit status.
func Run(ctx context.Context, o Options) (status int, err error) {
	err = withSession(ctx, o, func(s *session) error {
		status, err = s.run(ctx)
		return s.worse(ctx, err, s.finish(ctx, ending{}))
	})
	return status, err
}

// run does all that can fail before it suspends: even a brief suspension makes
// the controller discard a plan that awaits approval.
func (s *session) run(ctx context.Context) (int, error) {
	if err := s.connect(ctx); err != nil {
		return 0, err
	}
	if err := s.checkFree(nil); err != nil {
		return 0, err
	}
	if err := s.acquire(ctx); err != nil {
		return 0, err
	}
	revision, err := s.prepare(ctx)
	if err != nil {
		return 0, err
	}
	program, err := s.program()
	if err != nil {
		return 0, err
	}
	if err := s.enter(ctx, nil); err != nil {
		return 0, err
	}
	s.compareRevision(revision)
	return s.runCommand(ctx, program)
}
