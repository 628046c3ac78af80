package breakglass

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"

	"github.com/kubemint/kubemint/internal/app/run"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/proc"
)

// program finds the command or the shell. A relative path is tried from where
// the operator stands, then from the module.
func (s *session) program() (string, error) {
	env := s.Request.Env
	name := cmp.Or(env.Vars.Get("SHELL"), "sh")
	if len(s.Command) > 0 {
		name = s.Command[0]
	} else if runtime.GOOS == "windows" {
		name = cmp.Or(env.Vars.Get("SHELL"), env.Vars.Get("COMSPEC"), "cmd")
	}
	path, err := env.LookPath(name)
	if err == nil {
		return path, nil
	}
	if filepath.Base(name) != name && !filepath.IsAbs(name) {
		if inModule, err := env.LookPath(filepath.Join(s.module.Dir, name)); err == nil {
			return inModule, nil
		}
	}
	return "", diagnose.Usage("cannot run the command: %w", err).Fix("Install it, or give its path.")
}

func (s *session) runCommand(ctx context.Context, program string) (int, error) {
	// init may have taken minutes.
	if err := s.retry(ctx, s.reload); err != nil {
		return 0, err
	}
	if err := s.checkHeld(s.stack); err != nil {
		return 0, err
	}
	open, hangUp := context.WithCancel(context.WithoutCancel(ctx))
	defer hangUp()
	cmd := exec.CommandContext(open, program)
	cmd.Cancel = func() error {
		_ = cmd.Process.Signal(syscall.SIGHUP)
		return os.ErrProcessDone // so that its own status is reported
	}
	if len(s.Command) > 0 {
		cmd.Args = s.Command
	} else {
		s.printf("opening a shell in %s\n`%s` works on the live state here. Leave the shell to finish; this folder is then removed.",
			s.module.Dir, s.Engine)
		terminated, stop := s.untilSignal(open, syscall.SIGTERM)
		defer stop()
		context.AfterFunc(terminated, func() {
			if errors.Is(context.Cause(terminated), errInterrupted) {
				// An interactive shell ignores SIGTERM. A hang-up ends it, but would kill an engine in mid-apply.
				s.awaitUnlocked(open)
				hangUp()
			}
		})
	}
	cmd.Dir, cmd.Env = s.module.Dir, append(s.env.Without(stateDirVar), stateDirVar+"="+s.stateDir)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	release, err := proc.Tether(cmd, s.workDir.path(tetherFile))
	if err != nil {
		return 0, err
	}
	defer release()
	s.step = stepWriting
	return run.Wait(ctx, cmd, &s.tempFiles, s.Signals)
}

func (s *session) awaitUnlocked(ctx context.Context) {
	progress := s.newProgress()
	for {
		lock, locked := s.currentLock(ctx)
		if !locked || !progress.wait(ctx, lock) {
			return
		}
	}
}
