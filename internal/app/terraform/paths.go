package terraform

import (
	"cmp"
	"os"
	"path/filepath"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/base/text"
	"github.com/kubemint/kubemint/internal/cluster/access"
)

// KubeconfigFolder is the name of the folder that holds our kubeconfigs, under
// Terraform's data directory.
const KubeconfigFolder = "kubemint"

// fileName is the name of a's kubeconfig. It always covers the cluster: were
// two to share a path, a plan saved for one would be applied to the other.
func fileName(a *access.Access) string {
	r := a.Request()
	if name := r.Spec.Get(spec.NameKey); name != "" {
		return name + "-" + a.StableKey()[:16]
	}
	return text.Digest(a.StableKey(), r.Pin.Context, access.SecretsID(r.Spec))[:32]
}

// DataDir is Terraform's data directory for the root module in env.Dir.
func DataDir(env environ.Environment) string {
	return env.Abs(cmp.Or(env.Vars.Get("TF_DATA_DIR"), ".terraform"))
}

// KubeconfigPath is where `external` puts a's kubeconfig.
func KubeconfigPath(a *access.Access) string {
	env := a.Request().Env
	data, name := DataDir(env), fileName(a)
	// Root modules may share a data directory, and the same spec names other files in each.
	if root, _ := filepath.Rel(data, env.Dir); root != ".." {
		name += "-" + text.Digest(filepath.ToSlash(root))[:8]
	}
	return filepath.Join(data, KubeconfigFolder, name)
}

// ShellPath is KubeconfigPath in a folder that Terraform has initialised, and a
// path in the store elsewhere, where a .terraform would be litter.
func ShellPath(a *access.Access) (string, error) {
	env := a.Request().Env
	if _, err := os.Stat(DataDir(env)); err == nil {
		return KubeconfigPath(a), nil
	}
	// The same spec may mean other files in another folder.
	dir, err := a.Store().Folder(filepath.Join("kubeconfigs", text.Digest(env.Dir)[:8]))
	if err != nil {
		return "", diagnose.Failure("cannot write the kubeconfig: %w", err).Fix("Set %s to a folder you can write.", environ.CacheDirVar)
	}
	return filepath.Join(dir, fileName(a)), nil
}
