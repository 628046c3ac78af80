package endpoint

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/fsutil"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/cluster/access"
)

// Serve waits for the cluster, starts an endpoint for a, and writes a kubeconfig for
// it among files. The end of ctx only ends its holds; the caller closes the endpoint.
func Serve(ctx context.Context, a *access.Access, files *fsutil.TempFiles) (e *Endpoint, kubeconfigPath string, err error) {
	if err := a.Wait(ctx); err != nil {
		return nil, "", err
	}
	dir, err := files.TempDir(ctx)
	if err != nil {
		return nil, "", err
	}
	e, err = Start(New(commandConfig(ctx, a)), Options{Env: a.Request().Env, OnFailure: a.Request().Warn})
	if err != nil {
		return nil, "", diagnose.Failure("cannot listen on loopback: %w", err)
	}
	r, path := a.Request(), filepath.Join(dir, "kubeconfig")
	data, err := e.Kubeconfig(cmp.Or(r.Pin.Context, r.Spec.Get(spec.NameKey)), a.Namespace)
	if err == nil {
		err = files.Create(ctx, path, data)
	}
	if err != nil {
		e.Close()
		return nil, "", diagnose.Failure("cannot write the kubeconfig: %w", err).Fix("Set TMPDIR to a folder you can write.")
	}
	return e, path, nil
}

func commandConfig(ctx context.Context, a *access.Access) Config {
	config := ConfigFor(a)
	config.Interrupt = ctx.Done()
	if stderr := a.Request().Stderr; stderr != nil {
		config.OnHold = func(cause string) {
			fmt.Fprint(stderr, diagnose.Report{Cause: fmt.Sprintf("holding requests for up to %s, because %s", config.Wait, cause)})
		}
	}
	return config
}
