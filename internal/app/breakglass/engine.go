package breakglass

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"time"

	"github.com/kubemint/kubemint/internal/app/breakglass/tfstate"
	"github.com/kubemint/kubemint/internal/app/run"
	"github.com/kubemint/kubemint/internal/base/diagnose"
)

const (
	engineTimeout = 15 * time.Minute
	// maxStderr is how much of a failed engine's stderr is shown.
	maxStderr = 8 << 10
)

// chooseEngine keeps the operator's choice, or an earlier one. writer is the
// engine that wrote the state, if that is known.
func (s *session) chooseEngine(writer string) error {
	installed := func(name string) bool {
		_, err := s.Request.Env.LookPath(name)
		return err == nil
	}
	if s.Engine != "" {
		if !installed(s.Engine) {
			return diagnose.Usage("%s is not on PATH", s.Engine).Fix("Install it.")
		}
		return nil
	}
	terraform, tofu := installed(tfstate.Terraform), installed(tfstate.Tofu)
	switch {
	case writer != "" && !installed(writer):
		return diagnose.Usage("%s wrote the state, and is not on PATH", writer).Fix("Install it, or choose the other with --engine.")
	case writer != "":
		s.Engine = writer
	case terraform && tofu:
		return diagnose.Usage("it is not clear which engine wrote the state, and both are installed").
			Fix("Choose the runner's: --engine terraform or --engine tofu.")
	case terraform:
		s.Engine = tfstate.Terraform
	case tofu:
		s.Engine = tfstate.Tofu
	default:
		return diagnose.Usage("neither terraform nor tofu is on PATH").Fix("Install the one that the runner uses.")
	}
	return nil
}

// pull returns the state as the engine reads it.
func (s *session) pull(ctx context.Context) ([]byte, tfstate.State, error) {
	// Through a file, whose size is known before it is read.
	out, err := os.OpenFile(s.workDir.path(pulledFile), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, tfstate.State{}, err
	}
	defer out.Close()
	if err := s.runEngine(ctx, engineCall{dir: s.stateDir, args: []string{"state", "pull", "-no-color"}, stdout: out}); err != nil {
		return nil, tfstate.State{}, err
	}
	text, err := tfstate.ReadFile(out.Name())
	if err != nil {
		return nil, tfstate.State{}, err
	}
	state, err := tfstate.Parse(text)
	return text, state, err
}

func (s *session) push(ctx context.Context, text []byte) error {
	args := []string{"state", "push", "-no-color", "-force", "-"}
	return s.runEngine(ctx, engineCall{dir: s.stateDir, args: args, stdin: bytes.NewReader(text)})
}

// An engineCall is one run of the engine.
type engineCall struct {
	dir    string
	args   []string
	env    []string // on top of the session's
	stdin  io.Reader
	stdout io.Writer
}

func (s *session) runEngine(ctx context.Context, call engineCall) error {
	program, err := s.Request.Env.LookPath(s.Engine)
	if err != nil {
		return err
	}
	log, err := os.OpenFile(s.workDir.path(logFile), os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	// Signals reach it through run.Wait, so only the deadline kills it.
	limit, cancel := context.WithTimeout(context.WithoutCancel(ctx), engineTimeout)
	defer cancel()
	cmd := exec.CommandContext(limit, program, call.args...)
	cmd.Dir, cmd.Env = call.dir, slices.Concat(s.env, call.env)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = call.stdin, call.stdout, log
	status, err := run.Wait(ctx, cmd, &s.tempFiles, s.Signals)
	slog.Debug("ran the engine", "command", cmd.String(), "status", status)
	switch {
	case err != nil || status == 0:
		return err
	case limit.Err() != nil:
		return fmt.Errorf("%s %s did not end within %s", s.Engine, call.args[0], engineTimeout)
	}
	stderr, _ := io.ReadAll(io.NewSectionReader(log, 0, maxStderr))
	return engineFailure{command: s.Engine + " " + call.args[0], said: string(bytes.TrimSpace(unquoted(stderr)))}
}

type engineFailure struct{ command, said string }

func (e engineFailure) Error() string { return e.command + " failed:\n" + e.said }

// unquoted drops the lines and values that an engine quotes under an error,
// since the files hold secrets. Their positions stay.
func unquoted(stderr []byte) []byte {
	return regexp.MustCompile(`(?m)^ *(\d+:( |$)|[├│]).*\n?`).ReplaceAll(stderr, nil)
}
