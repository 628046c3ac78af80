package endpoint

import (
	"cmp"
	"context"
	"net/http"
	"path/filepath"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/fsutil"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/cluster/access"
)

// Serve waits for the cluster, starts an endpoint for a, and writes a kubeconfig for
// it among files. The caller closes the endpoint.
func Serve(ctx context.Context, a *access.Access, files *fsutil.TempFiles) (e *Endpoint, kubeconfigPath string, err error) {
	if err := a.Wait(ctx); err != nil {
		return nil, "", err
	}
	dir, err := files.TempDir(ctx)
	if err != nil {
		return nil, "", err
	}
	e, err = Start(Forward(recording{a}, a.Cluster.Server))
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

// recording leaves failures for `doctor` to show, since some clients print no Status.
type recording struct{ access *access.Access }

func (r recording) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := r.access.Transport().RoundTrip(req)
	if err != nil {
		return nil, r.access.Request().Record(req.Context(), err)
	}
	return resp, nil
}
