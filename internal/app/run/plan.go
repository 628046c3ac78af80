package run

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/kubemint/kubemint/internal/app/terraform"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/recipe"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/cluster/access"
	"github.com/kubemint/kubemint/internal/serve/publish"
	"github.com/kubemint/kubemint/internal/serve/tunnel"
)

// restorePlan puts back what the plan's data sources made, in the folder where the command will apply it.
func (s *setup) restorePlan(ctx context.Context, o Options) error {
	reads, err := terraform.ReadPlan(o.Plan)
	if err != nil {
		return err
	}
	env := o.Request.Env
	env.Vars = s.env
	if len(reads) == 0 {
		return nil
	}
	env.Dir, err = RootModule(ctx, o.Command, env)
	if err != nil {
		return err
	}
	doubt := checkRootModule(o.Command, env)
	if doubt != nil {
		o.Request.Warn(doubt)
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

// restore redoes one read without contacting the cluster. It is pinned to the context
// and server that were planned.
func (s *setup) restore(ctx context.Context, read terraform.PlannedRead, r access.Request) (err error) {
	r.Spec, err = terraform.WithReadKeys(tunnel.Schema).Parse(read.Query)
	if err != nil {
		return err
	}
	r.Spec[spec.WaitKey.Name] = "0s"
	planned, err := read.Recipe()
	if err != nil {
		return err
	}
	r.Pin = recipe.Pin{Context: planned.Spec.Get(access.ContextKey), Server: planned.Server, CA: planned.CA}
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
	// The providers' settings are frozen in the plan, so no other port, and no other name for the secrets, will do.
	o := publish.Options{Write: s.files.Create, RelayPort: planned.RelayPort, SecretsID: planned.Secrets}
	if err := publish.Kubeconfig(ctx, a, path, o); err != nil {
		return err
	}
	if !r.Spec.Has(tunnel.TargetKey) {
		_, err = s.startRelay(ctx, a, planned.RelayPort)
		return err
	}
	r.Spec[tunnel.LocalPortKey.Name] = read.Result["local_port"]
	_, err = s.startTunnel(ctx, r)
	return err
}
