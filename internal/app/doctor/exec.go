package doctor

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/kubemint/kubemint/internal/auth/source/plugin"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/fsutil"
	"github.com/kubemint/kubemint/internal/base/retry"
	"github.com/kubemint/kubemint/internal/cluster/narrow"
	"github.com/kubemint/kubemint/internal/serve/publish"
)

// exec does what a provider does: client-go reads our kubeconfig and runs our plugin.
func (e *exam) exec(ctx context.Context) (string, error) {
	if e.access.Anonymous() {
		return "", skip("clients run no plugin for an http:// server")
	}
	var files fsutil.TempFiles
	defer files.Remove()
	dir, err := files.TempDir(ctx)
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, "kubeconfig")
	if err := publish.Kubeconfig(ctx, e.access, path, publish.Options{Write: files.Create}); err != nil {
		return "", err
	}
	said, err := os.Create(filepath.Join(dir, "stderr"))
	if err != nil {
		return "", err
	}
	defer said.Close()
	client, err := providerClient(path, said)
	if err != nil {
		return "", diagnose.Failure("client-go refuses the kubeconfig: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, 2*(e.request.Spec.Duration(plugin.TimeoutKey)+narrow.Timeout)+10*time.Second)
	defer cancel()
	address := e.access.Client().URL("/api")
	status, err := get(ctx, client, address)
	healed := status == http.StatusUnauthorized
	if healed {
		status, err = get(ctx, client, address)
	}
	switch {
	case err != nil:
		words, _ := fsutil.ReadText(said.Name())
		return "", diagnose.Failure("client-go got no answer: %w\n%s", err, strings.TrimSpace(words))
	case status == http.StatusUnauthorized:
		return "", diagnose.Failure("a new credential is accepted, but the cached one is not").Fix("Run `kubemint cache clear`.")
	case healed:
		return "", warning{diagnose.Failure("the cached credential was refused, and has been replaced")}
	}
	return "client-go runs kubemint from the generated kubeconfig, and is accepted", nil
}

func providerClient(path string, stderr *os.File) (*http.Client, error) {
	rules := &clientcmd.ClientConfigLoadingRules{ExplicitPath: path}
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{}).ClientConfig()
	if err != nil {
		return nil, err
	}
	config.ExecProvider.StdinUnavailable = true
	// The authenticator keeps the stderr that it finds when it is made, and takes no other.
	ours := os.Stderr
	os.Stderr = stderr
	defer func() { os.Stderr = ours }()
	return rest.HTTPClientFor(config)
}

// get adds the deadline that client-go lacks while a plugin runs.
func get(ctx context.Context, client *http.Client, address string) (int, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return 0, err
	}
	return retry.Within(ctx, func() (int, error) {
		resp, err := client.Do(req)
		if err != nil {
			return 0, err
		}
		return resp.StatusCode, resp.Body.Close()
	})
}
