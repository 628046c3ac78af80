package run

import (
	"context"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubemint/kubemint/internal/access"
	"github.com/kubemint/kubemint/internal/diagnose"
	"github.com/kubemint/kubemint/internal/environ"
	"github.com/kubemint/kubemint/internal/fsutil"
	"github.com/kubemint/kubemint/internal/kubeenv"
	"github.com/kubemint/kubemint/internal/proxy"
	"github.com/kubemint/kubemint/internal/publish"
	"github.com/kubemint/kubemint/internal/spec"
	"github.com/kubemint/kubemint/internal/terraform"
	"github.com/kubemint/kubemint/internal/tunnel"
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

func (s *session) restorePlan(ctx context.Context, o Options) error {
	reads, err := terraform.ReadPlan(o.Plan)
	if err != nil {
		return err
	}
	env := o.Request.Env
	env.Vars = s.env
	for _, arg := range o.Command {
		if dir, ok := strings.CutPrefix(arg, "-chdir="); ok {
			env.Dir = env.Abs(dir)
			break
		}
	}
	for _, read := range reads {
		r := o.Request
		r.Env = env
		r.Env.Dir = env.Abs(read.WorkingDir)
		if err := s.restore(ctx, read, r); err != nil {
			return fmt.Errorf("%s in the plan: %w", read.Address, err)
		}
	}
	return nil
}

// restore redoes one read without contacting the cluster, held to the context
// and server that were planned.
func (s *session) restore(ctx context.Context, read terraform.PlannedRead, r access.Request) (err error) {
	if r.Spec, err = terraform.WithReadKeys(tunnel.Schema).Parse(read.Query); err != nil {
		return err
	}
	r.Spec[spec.WaitKey.Name] = "0s"
	if r.Pin, err = read.Pin(); err != nil {
		return err
	}
	if err := terraform.CheckKubeEnv(r.Spec, r.Env); err != nil {
		return err
	}
	a, err := access.Open(ctx, r)
	if err != nil {
		return err
	}
	path := r.Env.Abs(filepath.FromSlash(read.Result["kubeconfig_relpath"]))
	if filepath.Base(filepath.Dir(path)) != terraform.KubeconfigFolder {
		return diagnose.Usage("its kubeconfig_relpath is not one that kubemint gives").Fix("Plan again.")
	}
	if err := publish.Kubeconfig(ctx, a, path, publish.Options{Write: s.files.Create}); err != nil || !r.Spec.Has(tunnel.TargetKey) {
		return err
	}
	// The providers' settings are frozen in the plan, so no other port will do.
	r.Spec[tunnel.LocalPortKey.Name] = read.Result["local_port"]
	_, err = s.startTunnel(ctx, r)
	return err
}
