package terraform

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/base/text"
	"github.com/kubemint/kubemint/internal/cluster/access"
	"github.com/kubemint/kubemint/internal/cluster/kube"
	"github.com/kubemint/kubemint/internal/cluster/narrow"
)

// KubeconfigFolder is the name of the folder that holds our kubeconfigs, under
// Terraform's data directory.
const KubeconfigFolder = "kubemint"

// fileName is the name of a's kubeconfig. It always covers the cluster: were two to share a path,
// a plan saved for one would be applied to the other. owner is what ownerOf returned.
func fileName(a *access.Access, owner string) string {
	r := a.Request()
	name := r.Spec.Get(spec.NameKey)
	switch {
	case name == "":
		return text.Digest(a.StableKey(), r.Pin.Context, access.SpecHash(r.Spec))[:32]
	case owner != "":
		return name + "-" + text.Digest(a.StableKey(), owner)[:16]
	}
	return name + "-" + a.StableKey()[:16]
}

// ownerOf tells apart two identities that have one name and differ only in an inline secret. Only the
// cluster can tell that from a secret that has rotated. It returns "" if the other keys name the identity.
func ownerOf(ctx context.Context, a *access.Access, contact bool) (string, error) {
	s := a.Request().Spec
	noSecret := maps.Equal(access.RecipeSchema.Masked(s), access.RecipeSchema.Only(s))
	if !s.Has(spec.NameKey) || noSecret || narrow.Asked(s) || !contact {
		return "", nil
	}
	user, err := access.Whoami(ctx, a.Client())
	switch code := kube.Code(err); {
	case code == http.StatusNotFound, code == http.StatusForbidden, err == nil && user.Username == "":
		return access.SpecHash(s), nil
	case strings.HasPrefix(user.UID, "aws-iam-authenticator:"):
		return user.UID, nil // on EKS, the name of a role's user changes with each session
	}
	return text.Digest(append(slices.Sorted(slices.Values(user.Groups)), user.Username)...), err
}

// DataDir is Terraform's data directory for the root module in env.Dir.
func DataDir(env environ.Environment) string {
	return env.Abs(cmp.Or(env.Vars.Get("TF_DATA_DIR"), ".terraform"))
}

// kubeconfigPath is where `external` puts a's kubeconfig.
func kubeconfigPath(a *access.Access, owner string) string {
	env := a.Request().Env
	data, name := DataDir(env), fileName(a, owner)
	// Root modules may share a data directory, and the same spec names other files in each.
	if root, _ := filepath.Rel(data, env.Dir); root != ".." {
		name += "-" + text.Digest(filepath.ToSlash(root))[:8]
	}
	return filepath.Join(data, KubeconfigFolder, name)
}

// ShellPath is kubeconfigPath in a folder that Terraform has initialised, and a
// path in the store elsewhere, where a .terraform would be litter.
func ShellPath(ctx context.Context, a *access.Access) (string, error) {
	owner, err := ownerOf(ctx, a, a.WaitTimeout() > 0)
	if err != nil {
		return "", err
	}
	env := a.Request().Env
	if _, err := os.Stat(DataDir(env)); err == nil {
		return kubeconfigPath(a, owner), nil
	}
	// The same spec may mean other files in another folder.
	dir, err := a.Store().Folder(filepath.Join("kubeconfigs", text.Digest(env.Dir)[:8]))
	if err != nil {
		return "", diagnose.Failure("cannot write the kubeconfig: %w", err).Fix("Set %s to a folder you can write.", environ.CacheDirVar)
	}
	return filepath.Join(dir, fileName(a, owner)), nil
}
