package breakglass

import (
	"context"
	"errors"
	"strings"

	"github.com/kubemint/kubemint/internal/app/breakglass/tfstate"
	"github.com/kubemint/kubemint/internal/base/diagnose"
)

// initialise runs init, and returns the state as the engine then reads it. A
// failed init is a reason to come here, and the state may be its cause. So it
// ends the session only if the engine can reach the state from no folder.
func (s *session) initialise(ctx context.Context) ([]byte, tfstate.State, error) {
	s.printf("running %s init", s.Engine)
	failure := s.initIn(ctx, s.module.Dir)
	if s.metOurLock(failure) {
		return nil, tfstate.State{}, s.misread()
	}
	text, state, err := s.pull(ctx)
	if failure == nil {
		return text, state, err
	}
	bare := s.workDir.path(bareFolder)
	if err != nil && s.module.Backend.WriteBare(bare) == nil {
		// This too fails on a provider that the state names, but with the backend ready.
		if s.metOurLock(s.initIn(ctx, bare)) {
			return nil, tfstate.State{}, s.misread()
		}
		text, state, err = s.pull(ctx)
	}
	if err != nil {
		return nil, state, diagnose.Failure("%w", failure).Fix("If the source is at fault, fix it in a checkout and pass --source-dir.")
	}
	s.printf("warning: %v\n\nMend that inside, and run:\n%s\nState commands work without it:\n%s -chdir=\"$%s\" state list",
		failure, diagnose.Command(append([]string{s.Engine}, s.initArgs()...)...), s.Engine, stateDirVar)
	return text, state, nil
}

func (s *session) initIn(ctx context.Context, dir string) error {
	s.stateDir = dir
	return s.runEngine(ctx, engineCall{dir: dir, args: append(s.initArgs(), "-input=false", "-no-color")})
}

func (s *session) initArgs() []string {
	args := []string{"init"}
	if s.stack.Spec.UpgradeOnInit {
		args = append(args, "-upgrade")
	}
	if file := s.module.Backend.ConfigFile; file != "" {
		args = append(args, "-backend-config="+file)
	}
	return args
}

// metOurLock reports whether the engine meant to write, as it does if it finds no state.
func (s *session) metOurLock(err error) bool {
	failure, _ := errors.AsType[engineFailure](err)
	return strings.Contains(failure.said, s.lease.lockID())
}

func (s *session) misread() error {
	return diagnose.Failure("%s reads an empty state, or another than the one in %s; that one is untouched",
		s.Engine, s.module.Backend.Location).
		Fix("Look for what redirects the backend, such as TF_CLI_ARGS or TF_CLI_ARGS_init.")
}
