package tunnel

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"github.com/kubemint/kubemint/internal/access"
	"github.com/kubemint/kubemint/internal/diagnose"
	"github.com/kubemint/kubemint/internal/environ"
	"github.com/kubemint/kubemint/internal/proc"
)

// A launch tells a new background process what to serve. It holds secrets, so
// it goes through a pipe.
type launch struct {
	ID      string
	Request access.Request
}

// spawn starts the background process, and returns its port once it listens.
func (t *Tunnel) spawn(ctx context.Context, id string) (port int, err error) {
	r := t.Access.Request()
	input, err := json.Marshal(launch{ID: id, Request: r})
	if err != nil {
		return 0, err
	}
	// It gets none of our streams: Terraform waits until those are closed.
	output, theirs, err := os.Pipe()
	if err != nil {
		return 0, err
	}
	defer output.Close()
	cmd := exec.Command(r.Env.Executable, "tunnel", "serve") //nolint:noctx // it must outlive us
	cmd.Dir, cmd.Env = string(os.PathSeparator), r.Env.Vars.Without(environ.SpecVar)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(input), theirs, theirs
	proc.Detach(cmd)
	err = cmd.Start()
	_ = theirs.Close()
	if err != nil {
		return 0, fmt.Errorf("start the tunnel: %w", err)
	}
	go func() { _ = cmd.Wait() }()

	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = cmd.Process.Kill() })()
	var said bytes.Buffer
	var first reply
	if json.NewDecoder(io.TeeReader(output, &said)).Decode(&first) != nil {
		return 0, diagnose.Failure("the tunnel's process ended before it listened: %.500s", said.String())
	}
	if first.Problem != nil {
		return 0, first.Problem.Err()
	}
	return first.Status.LocalPort, nil
}

// Serve is the background process. It reads a launch from in and says on out
// whether it listens. After that, nobody reads out.
func Serve(ctx context.Context, in io.Reader, out io.Writer) error {
	var l launch
	if err := json.NewDecoder(in).Decode(&l); err != nil {
		return diagnose.Usage("`tunnel serve` is kubemint's own background process").Fix("Use `kubemint tunnel TARGET PORT`.")
	}
	// A stray write to that pipe must not kill the tunnel.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	var s *server
	t, err := Open(ctx, l.Request)
	if err == nil {
		s, ctx, err = t.newServer(ctx, l.ID)
	}
	if err != nil {
		return json.NewEncoder(out).Encode(reply{Problem: problem(err)})
	}
	// Stands in for the first claim, in case our starter dies before making it.
	s.claims[""] = claim{Idle: controlTimeout}
	_ = json.NewEncoder(out).Encode(reply{Status: s.status})
	go s.expireClaims(ctx)
	s.run(ctx)
	return nil
}
