package endpoint

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"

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
// it among files. command is what will use it, if that is known.
// The end of ctx is an interrupt, after which the endpoint goes on serving. The caller closes it.
func Serve(ctx context.Context, a *access.Access, files *fsutil.TempFiles, command []string) (e *Endpoint, path string, err error) {
	if err := a.Wait(ctx); err != nil {
		return nil, "", err
	}
	dir, err := files.TempDir(ctx)
	if err != nil {
		return nil, "", err
	}
	config := ConfigFor(a)
	config.Interrupt, config.Tell = ctx.Done(), a.Request().Tell
	options := Options{Env: a.Request().Env, Options: helm.Options{Recover: applies(command), Interrupt: ctx, Tell: config.Tell}}
	e, err = Start(Upstreams{Default: proxy.New(config)}, options)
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

// applies reports whether a command line asks to change the cluster. helm's lookups in a plan are the same as those in an apply.
func applies(command []string) bool {
	return slices.ContainsFunc(strings.Fields(strings.Join(command, " ")), func(word string) bool {
		return slices.Contains([]string{"apply", "sync", "upgrade"}, word)
	})
}
