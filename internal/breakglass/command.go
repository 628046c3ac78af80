package breakglass

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"syscall"

	"github.com/kubemint/kubemint/internal/diagnose"
	"github.com/kubemint/kubemint/internal/proc"
	"github.com/kubemint/kubemint/internal/run"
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
	path, err := exec.LookPath(name)
	if err != nil && filepath.Base(name) != name && !filepath.IsAbs(name) {
		if inModule, err := exec.LookPath(filepath.Join(s.module.Dir, name)); err == nil {
			return inModule, nil
		}
	}
	if err != nil {
		return "", diagnose.Usage("cannot run the command: %w", err).Fix("Install it, or give its path.")
	}
	return env.Abs(path), nil
}

func (s *session) runCommand(ctx context.Context, program string) (int, error) {
	// init may have taken minutes.
	if err := s.insist(ctx, s.reload); err != nil {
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
		s.say("opening a shell in %s\n`%s` works on the live state here. Leave the shell to finish; this folder is then removed.", s.module.Dir, s.Engine)
		terminated := make(chan os.Signal, 1)
		signal.Notify(terminated, syscall.SIGTERM)
		defer signal.Stop(terminated)
		go s.hangUpAfter(open, terminated, hangUp)
	}
	cmd.Dir, cmd.Env = s.module.Dir, append(s.env.Without(stateDirVar), stateDirVar+"="+s.stateDir)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	release, err := proc.Tether(cmd, s.desk.work(tetherFile))
	if err != nil {
		return 0, err
	}
	defer release()
	s.exposed = true
	return run.Wait(ctx, cmd, &s.loans, s.Signals)
}

// hangUpAfter ends an interactive shell, which ignores SIGTERM. A hang-up would
// kill an engine in mid-apply, so that is allowed to finish first.
func (s *session) hangUpAfter(ctx context.Context, terminated <-chan os.Signal, hangUp func()) {
	select {
	case <-ctx.Done():
		return
	case <-terminated:
	}
	defer hangUp()
	for progress := s.newProgress(); !progress.expired(); {
		lock, locked := s.lockInPlace(ctx)
		if !locked {
			return
		}
		if progress.show(lock); pause(ctx) != nil {
			return
		}
	}
}
