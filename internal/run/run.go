package run

import (
	"context"
	"io"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/kubemint/kubemint/internal/access"
	"github.com/kubemint/kubemint/internal/diagnose"
	"github.com/kubemint/kubemint/internal/environ"
	"github.com/kubemint/kubemint/internal/fsutil"
	"github.com/kubemint/kubemint/internal/kubeenv"
	"github.com/kubemint/kubemint/internal/proxy"
	"github.com/kubemint/kubemint/internal/publish"
)

// Options say what to run and with which access.
type Options struct {
	Command []string
	// Request is the access for KUBECONFIG. With an empty spec, the child's
	// environment is left as it is.
	Request access.Request
	// Proxy makes that kubeconfig lead to an endpoint.
	Proxy          bool
	Plan           string
	Forwards       []Forward
	Signals        SignalsFunc
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// A session is the things made for one command.
type session struct {
	env    environ.Vars
	files  fsutil.TempFiles
	undo   []func()
	failed bool
}

// Run returns the command's exit status.
func Run(ctx context.Context, o Options) (int, error) {
	if _, err := exec.LookPath(o.Command[0]); err != nil {
		return 0, diagnose.Usage("cannot run the command: %w", err).Fix("Install it, or give its path.")
	}
	s := &session{env: o.Request.Env.Vars}
	defer s.files.Remove()
	defer func() {
		for _, undo := range slices.Backward(s.undo) {
			undo()
		}
	}()
	if len(o.Request.Spec) > 0 {
		if err := s.provide(ctx, o); err != nil {
			return 0, err
		}
	}
	if o.Plan != "" {
		if err := s.restorePlan(ctx, o); err != nil {
			return 0, err
		}
	}
	addresses, err := s.forward(ctx, o)
	if err != nil {
		return 0, err
	}
	s.env = append(s.env, addresses...)
	cmd := exec.Command(o.Command[0], o.Command[1:]...) //nolint:noctx // it ends on the signals we pass on, in its own time
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = s.env, o.Stdin, o.Stdout, o.Stderr
	status, err := Wait(ctx, cmd, &s.files, o.Signals)
	s.failed = status != 0
	return status, err
}

func (s *session) provide(ctx context.Context, o Options) error {
	a, err := access.Open(ctx, o.Request)
	if err != nil {
		return err
	}
	write := s.writeRecipe
	if o.Proxy {
		write = s.startEndpoint
	}
	path, err := write(ctx, a)
	s.env = kubeenv.Child(s.env, path)
	return err
}

func (s *session) writeRecipe(ctx context.Context, a *access.Access) (kubeconfigPath string, err error) {
	dir, err := s.files.TempDir(ctx)
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, "kubeconfig")
	return path, publish.Kubeconfig(ctx, a, path, publish.Options{Write: s.files.Create, ForChild: true})
}

// startEndpoint serves on after an interrupt, since the command needs the cluster to stop gracefully.
func (s *session) startEndpoint(ctx context.Context, a *access.Access) (kubeconfigPath string, err error) {
	endpoint, path, err := proxy.Serve(ctx, a, &s.files)
	if err == nil {
		s.undo = append(s.undo, endpoint.Close)
	}
	return path, err
}
