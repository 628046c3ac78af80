package run

import (
	"cmp"
	"context"
	"io"
	"os/exec"
	"path/filepath"
	"slices"

	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/fsutil"
	"github.com/kubemint/kubemint/internal/base/proc"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/base/store"
	"github.com/kubemint/kubemint/internal/cluster/access"
	"github.com/kubemint/kubemint/internal/serve/endpoint"
	"github.com/kubemint/kubemint/internal/serve/publish"
	"github.com/kubemint/kubemint/kubeconfig"
)

// contextVar tells the command its context's name, for a shell's prompt.
const contextVar = "KUBEMINT_CONTEXT"

// Options say what to run and with which access.
type Options struct {
	Command []string
	// Request is the access for KUBECONFIG. With an empty spec, the child's
	// environment is left as it is.
	Request access.Request
	// Proxy makes that kubeconfig lead to an endpoint.
	Proxy bool
	// AllContexts gives it every context of the request's kubeconfig.
	AllContexts    bool
	Plan           string
	Forwards       []Forward
	Signals        SignalsFunc
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// A setup is the things made for one command.
type setup struct {
	env    environ.Vars
	files  fsutil.TempFiles
	undo   []func()
	failed bool
	// providersConfig, if set, is the kubeconfig for Terraform's providers, in place of the one for other clients.
	providersConfig string
	endpoint        *endpoint.Endpoint // nil without Options.Proxy
}

// Run returns the command's exit status.
func Run(ctx context.Context, o Options) (int, error) {
	if _, err := exec.LookPath(o.Command[0]); err != nil {
		return 0, diagnose.Usage("cannot run the command: %w", err).Fix("Install it, or give its path.")
	}
	s := &setup{env: o.Request.Env.Vars}
	defer s.files.Remove()
	// The command's recipes share what is cached for this run. Its other programs do not.
	name := proc.NewRun()
	o.Request.Env.Vars = append(slices.Clone(s.env), environ.RunVar+"="+name)
	if cache, err := store.ForEnv(o.Request.Env); err == nil {
		defer cache.EndRun(name)
	}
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
	if s.failed && s.endpoint != nil {
		s.endpoint.Explain()
	}
	if err == nil && status == 0 && s.endpoint != nil && s.endpoint.Err() != nil {
		return 0, diagnose.Failure("the command succeeded, but went on after a failed request: %w", s.endpoint.Err()).
			Fix("Do not apply a plan that it saved. Run it again when the cluster is healthy.")
	}
	return status, err
}

// provide makes the command's kubeconfig, and points its environment at that.
func (s *setup) provide(ctx context.Context, o Options) error {
	write := s.writeOneContext
	if o.AllContexts {
		write = s.writeAllContexts
	}
	path, name, err := write(ctx, o)
	s.env = append(environ.ForChild(s.env, path), contextVar+"="+name)
	if s.providersConfig != "" {
		s.env = append(s.env, "KUBE_CONFIG_PATH="+s.providersConfig)
	}
	return err
}

func (s *setup) writeOneContext(ctx context.Context, o Options) (path, name string, err error) {
	a, err := access.Open(ctx, o.Request)
	if err != nil {
		return "", "", err
	}
	s.undo = append(s.undo, a.Close)
	name = cmp.Or(a.Request().Pin.Context, a.Request().Spec.Get(spec.NameKey), kubeconfig.DefaultName)
	if o.Proxy {
		path, err = s.startEndpoint(ctx, a, o.Command)
		return path, name, err
	}
	path, err = s.kubeconfigPath(ctx)
	if err != nil {
		return "", "", err
	}
	port, err := s.startRelay(ctx, a, 0)
	if err != nil {
		return "", "", err
	}
	return path, name, publish.Kubeconfig(ctx, a, path, publish.Options{Write: s.files.Create, ForChild: true, RelayPort: port})
}

func (s *setup) writeAllContexts(ctx context.Context, o Options) (path, current string, err error) {
	path, err = s.kubeconfigPath(ctx)
	if err != nil {
		return "", "", err
	}
	current, err = publish.AllContexts(ctx, o.Request, path, publish.Options{Write: s.files.Create, ForChild: true})
	return path, current, err
}

func (s *setup) kubeconfigPath(ctx context.Context) (string, error) {
	dir, err := s.files.TempDir(ctx)
	return filepath.Join(dir, "kubeconfig"), err
}

// startEndpoint serves on after an interrupt, since the command needs the cluster to stop gracefully.
func (s *setup) startEndpoint(ctx context.Context, a *access.Access, command []string) (kubeconfigPath string, err error) {
	served, path, err := endpoint.Serve(ctx, a, &s.files, command)
	if err != nil {
		return "", err
	}
	s.undo = append(s.undo, served.Close)
	s.endpoint, s.providersConfig = served, path+"-for-providers"
	return path, s.writeForProviders(ctx, a, served, path+"-token")
}

// writeForProviders gives Terraform's providers the endpoint's token through a recipe. They lay their own block
// over the kubeconfig, so a token in that would beat the block's exec and go to the block's host. An exec in the
// block replaces the recipe, and the recipe itself refuses a client that names another server.
func (s *setup) writeForProviders(ctx context.Context, a *access.Access, served *endpoint.Endpoint, tokenFile string) error {
	if err := s.files.Create(ctx, tokenFile, []byte(served.Token)); err != nil {
		return err
	}
	local, err := access.Open(ctx, access.Request{Env: a.Request().Env, Spec: spec.Spec{
		"host": served.URL, "cluster_ca_certificate": string(served.CA), "token_file": tokenFile, "namespace": a.Namespace,
		"name": cmp.Or(a.Request().Pin.Context, kubeconfig.DefaultName), // for a block that has config_context
	}})
	if err != nil {
		return err
	}
	tellCluster := func(exec *api.ExecConfig) { exec.ProvideClusterInfo = true }
	return publish.Write(ctx, local, s.providersConfig, publish.Options{Write: s.files.Create, Adjust: tellCluster})
}
