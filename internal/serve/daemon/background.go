package daemon

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/proc"
)

const spawnTimeout = 30 * time.Second

// A Command says how to start the background process.
type Command struct {
	// Args make Environment.Executable call Serve.
	Args []string
	// Input is what that process rebuilds the Config from. It goes through a pipe, so it may hold secrets.
	Input []byte
}

// A launch is what a new background process reads. The starter names the socket, so that the two cannot disagree.
type launch struct {
	Dir, Name string
	Input     []byte
}

// spawn starts the background process, and returns its port once it listens.
func spawn(ctx context.Context, env environ.Environment, args []string, l launch) (port int, err error) {
	if env.Executable == "" {
		return 0, diagnose.Failure("a background tunnel needs the kubemint program, and its path is not known")
	}
	input, err := json.Marshal(l)
	if err != nil {
		return 0, err
	}
	// It gets none of our streams: Terraform waits until those are closed.
	output, theirs, err := os.Pipe()
	if err != nil {
		return 0, err
	}
	defer output.Close()
	cmd := exec.Command(env.Executable, args...) //nolint:noctx // it must outlive us
	cmd.Dir = string(os.PathSeparator)
	cmd.Env = env.Vars.Without(environ.SpecVar)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(input), theirs, theirs
	proc.Detach(cmd)
	err = cmd.Start()
	_ = theirs.Close()
	if err != nil {
		return 0, fmt.Errorf("start the tunnel: %w", err)
	}
	go func() { _ = cmd.Wait() }()

	ctx, cancel := context.WithTimeout(ctx, spawnTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = cmd.Process.Kill() })()
	var printed bytes.Buffer
	var first reply
	if json.NewDecoder(io.TeeReader(output, &printed)).Decode(&first) != nil {
		return 0, diagnose.Failure("the tunnel's process ended before it listened: %.500s", printed.String())
	}
	if first.Problem != nil {
		return 0, first.Problem.Err()
	}
	return first.Status.LocalPort, nil
}

// Serve is the background process. It passes the Command's Input to open, says on stdout
// whether it listens, and returns when the last lease has ended. Nobody reads stdout
// after that one message, so the caller should keep SIGPIPE from ending the process.
func Serve(ctx context.Context, stdin io.Reader, stdout io.Writer, open func(context.Context, []byte) (Config, error)) error {
	var l launch
	if err := json.NewDecoder(stdin).Decode(&l); err != nil {
		return diagnose.Usage("this command is kubemint's own background process").Fix("Use `kubemint tunnel TARGET PORT`.")
	}
	fail := func(err error) error { return json.NewEncoder(stdout).Encode(reply{Problem: problem(err)}) }
	c, err := open(ctx, l.Input)
	if err != nil {
		return fail(err)
	}
	s, err := c.newServer(ctx, nil)
	if err != nil {
		return fail(err)
	}
	defer s.Close()
	s.mu.Lock()
	s.leases[startupLease] = terms{IdleTimeout: controlTimeout}
	s.mu.Unlock()
	if err := s.openControl(l.Dir, l.Name); err != nil {
		return fail(err)
	}
	_ = json.NewEncoder(stdout).Encode(reply{Status: s.Status()})
	s.expireLeases()
	return nil
}
