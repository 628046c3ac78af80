package provider

import (
	"context"
	"path/filepath"

	"github.com/kubemint/kubemint/internal/app/provider/session"
	"github.com/kubemint/kubemint/internal/base/fsutil"
)

// An endpointFile is an open endpoint with its kubeconfig on disk, for the commands of local-exec.
type endpointFile struct {
	endpoint *session.Endpoints
	files    fsutil.TempFiles
	// passed says that the engine has closed it, which it does only if no resource has failed.
	passed bool
}

// write returns the file's absolute path.
func (f *endpointFile) write(ctx context.Context, kubeconfig string) (string, error) {
	dir, err := f.files.TempDir(ctx)
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, "kubeconfig")
	return path, f.files.Create(ctx, path, []byte(kubeconfig))
}

func (f *endpointFile) Close() error {
	f.files.Remove()
	if !f.passed {
		f.endpoint.Explain()
	}
	return f.endpoint.Close()
}
