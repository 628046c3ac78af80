package endpoint

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/fsutil"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/base/store"
	"github.com/kubemint/kubemint/internal/base/text"
	"github.com/kubemint/kubemint/internal/cluster/access"
	"github.com/kubemint/kubemint/internal/serve/adapter/helm"
	"github.com/kubemint/kubemint/internal/serve/proxy"
)

// ConfigFor returns the usual configuration of a proxy for a. Failures are left for `doctor`, since some clients print no Status.
func ConfigFor(a *access.Access) proxy.Config {
	a.Transport().FinishMints()
	config := proxy.Config{
		Transport: a.Transport(),
		Wait:      a.WaitTimeout(),
		OnFailure: func(ctx context.Context, err error) { _ = a.Request().Record(ctx, err) },
	}
	// Schemas are plain files, which these two modes forbid.
	if mode := a.Store().Mode(); mode != store.None && mode != store.Keyring {
		// No document is used without the server's word on its version, so the owner need not cover the identity's secrets.
		config.Schemas = proxy.SchemaFolder{Store: a.Store(), Owner: text.Digest(a.ClusterKey(), a.StableKey())}
	}
	return config
}

// Serve waits for the cluster, starts an endpoint for a, and writes a kubeconfig for
// it among files. The end of ctx only ends its retries; the caller closes the endpoint.
func Serve(ctx context.Context, a *access.Access, files *fsutil.TempFiles) (e *Endpoint, kubeconfigPath string, err error) {
	if err := a.Wait(ctx); err != nil {
		return nil, "", err
	}
	dir, err := files.TempDir(ctx)
	if err != nil {
		return nil, "", err
	}
	options := Options{Env: a.Request().Env, Options: helm.Options{OnFailure: a.Request().Warn}}
	e, err = Start(Upstreams{Default: proxy.New(commandConfig(ctx, a))}, options)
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

func commandConfig(ctx context.Context, a *access.Access) proxy.Config {
	config := ConfigFor(a)
	config.Interrupt = ctx.Done()
	if stderr := a.Request().Stderr; stderr != nil {
		config.OnRetry = func(cause string) {
			fmt.Fprint(stderr, diagnose.Report{Cause: fmt.Sprintf("retrying requests for up to %s, because %s", config.Wait, cause)})
		}
	}
	return config
}
