package access

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/cachekey"
	"github.com/kubemint/kubemint/internal/diagnose"
	"github.com/kubemint/kubemint/internal/digest"
	"github.com/kubemint/kubemint/internal/fsutil"
	"github.com/kubemint/kubemint/internal/source/static"
	"github.com/kubemint/kubemint/internal/spec"
	"github.com/kubemint/kubemint/internal/store"
	"github.com/kubemint/kubemint/kubeconfig"
)

// KubeconfigFolder is the name of the folder that holds our kubeconfigs, under
// Terraform's data directory.
const KubeconfigFolder = "kubemint"

// A WriteFunc puts a file in place: fsutil.Keep, or one that borrows.
type WriteFunc func(ctx context.Context, path string, data []byte) error

// StableKey tells accesses apart by all but their secrets, so it survives rotation.
func (a *Access) StableKey() string {
	s := a.request.Spec
	public := Schema.Persistent().Masked(s)
	delete(public, static.CertificateKey.Name) // it rotates with its key
	if s.Has(pathKey) {
		public[ContextKey.Name] = a.request.Pin.Context
	}
	return digest.Of(s.Get(NameKey), public.Hash(), cachekey.Cluster(a.Cluster))
}

// fileName is the name of a's kubeconfig. It always covers the cluster: were
// two to share a path, a plan saved for one would be applied to the other.
func (a *Access) fileName() string {
	if name := a.request.Spec.Get(NameKey); name != "" {
		return name + "-" + a.StableKey()[:16]
	}
	return digest.Of(a.StableKey(), a.request.Pin.Context, lasting(a.request.Spec).Hash())[:32]
}

// terraformPath is where `external` puts a's kubeconfig.
func (a *Access) terraformPath() string {
	place := a.request.Env
	data, name := place.Abs(cmp.Or(place.Vars.Get("TF_DATA_DIR"), ".terraform")), a.fileName()
	// Root modules may share a data directory, and the same spec names other files in each.
	if root, _ := filepath.Rel(data, place.Dir); root != ".." {
		name += "-" + digest.Of(filepath.ToSlash(root))[:8]
	}
	return filepath.Join(data, KubeconfigFolder, name)
}

// ShellPath is terraformPath in a folder that Terraform has initialised, and a
// place in the cache folder elsewhere, where a .terraform would be litter.
func (a *Access) ShellPath() (string, error) {
	path := a.terraformPath()
	if _, err := os.Stat(filepath.Dir(filepath.Dir(path))); err == nil {
		return path, nil
	}
	// The same spec may mean other files in another folder.
	dir, err := a.store.Folder(filepath.Join("kubeconfigs", digest.Of(a.request.Env.Dir)[:8]))
	if err != nil {
		return "", diagnose.Failure("cannot write the kubeconfig: %w", err).Fix("Set %s to a folder you can write.", cacheDirVar)
	}
	return filepath.Join(dir, a.fileName()), nil
}

// Publish stores the inline secrets, waits for the cluster, and only then
// writes the kubeconfig.
func (a *Access) Publish(ctx context.Context, path string, write WriteFunc) error {
	if err := a.storeSecrets(ctx, write); err != nil {
		return err
	}
	if err := a.Wait(ctx); err != nil {
		return err
	}
	data, err := a.kubeconfig()
	if err != nil {
		return err
	}
	isSource := slices.ContainsFunc(configPaths(a.request), func(source string) bool { return sameFile(source, path) })
	if old, err := fsutil.Read(path); isSource || err == nil && len(old) > 0 && !kubeconfig.Rendered(old) {
		return diagnose.Failure("%s is a source or someone else's file, so it stays as it is", path).Fix("Move it, or choose another name.")
	}
	if err := write(ctx, path, data); err != nil {
		return diagnose.Failure("cannot write the kubeconfig: %w", err).Fix("Make that folder writable.")
	}
	return nil
}

func (a *Access) storeSecrets(ctx context.Context, write WriteFunc) error {
	_, secret := Schema.Persistent().Split(a.request.Spec)
	if len(secret) == 0 {
		return nil
	}
	entry := store.Entry{Kind: store.Secrets, ID: lasting(a.request.Spec).Hash(), Label: a.Label()}
	path, data, err := a.store.Seal(ctx, entry, []byte(spec.JSON(secret)))
	if err == nil {
		err = write(ctx, path, data)
	}
	if err != nil {
		return diagnose.Failure("cannot store the spec's inline secrets: %w", err).
			Fix("Set %s to a folder you can write, or pass secrets in their _file or _env form, which stores nothing.", cacheDirVar)
	}
	return nil
}

func (a *Access) kubeconfig() ([]byte, error) {
	command, err := ownCommand()
	if err != nil {
		return nil, err
	}
	exec := &api.ExecConfig{
		APIVersion:      credential.V1,
		Command:         command,
		Args:            a.recipeArgs(),
		InteractiveMode: api.IfAvailableExecInteractiveMode,
		InstallHint:     "This kubeconfig gets its credentials from kubemint. Put kubemint on PATH.",
	}
	// The file belongs to this machine, so unlike a result it may say where the secrets are.
	if dir := a.request.Env.Vars.Get(cacheDirVar); dir != "" {
		exec.Env = []api.ExecEnvVar{{Name: cacheDirVar, Value: dir}}
	}
	return kubeconfig.Render(kubeconfig.Context{
		Name:      cmp.Or(a.request.Pin.Context, a.request.Spec.Get(NameKey)),
		Namespace: a.Namespace,
		Cluster:   a.Cluster,
		User:      api.AuthInfo{Exec: exec},
	})
}

// External does the work of a query and returns its result.
func (a *Access) External(ctx context.Context) (map[string]string, error) {
	r, path := a.request, a.terraformPath()
	if err := CheckKubeEnv(r.Spec, r.Env); err != nil {
		return nil, err
	}
	command, err := ownCommand()
	if err != nil {
		return nil, err
	}
	relative, err := filepath.Rel(r.Env.Dir, path)
	if err != nil {
		relative = path // on another drive
	}
	result := map[string]string{
		"host":                   a.Cluster.Server,
		"cluster_ca_certificate": string(a.Cluster.CA),
		"tls_server_name":        a.Cluster.TLSServerName,
		"proxy_url":              a.Cluster.ProxyURL,
		"insecure":               strconv.FormatBool(a.Cluster.Insecure),
		"namespace":              a.Namespace,
		"kubeconfig_path":        path,
		"kubeconfig_relpath":     filepath.ToSlash(relative),
		"exec_api_version":       credential.V1,
		"exec_command":           command,
		"exec_args":              spec.JSON(a.recipeArgs()),
		"exec_env":               "{}",
	}
	if err := a.Publish(ctx, path, fsutil.Keep); err != nil {
		return nil, err
	}
	if !r.Spec.Bool(IncludeKey) {
		return result, nil
	}
	c, err := reopening{r}.Credential(ctx)
	if err != nil {
		return nil, err
	}
	result["token"], result["client_certificate"], result["client_key"], result["expires_at"] = c.Token, c.Certificate, c.Key, ""
	if !c.Expiry.IsZero() {
		result["expires_at"] = c.Expiry.Format(time.RFC3339)
	}
	return result, nil
}
