package clusterstate

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubemint/kubemint/internal/app/terraform"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/fsutil"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/base/store"
	"github.com/kubemint/kubemint/internal/base/text"
	"github.com/kubemint/kubemint/internal/cluster/access"
	"github.com/kubemint/kubemint/internal/serve/publish"
)

// kubeconfigDir ignores TF_DATA_DIR, since consumers keep the path in their state and it must fit every machine.
const kubeconfigDir = ".terraform/kubemint"

// An Owner is the kubeconfig_path of one kubemint_cluster. It owns that file and one entry of stored secrets on each machine.
type Owner string

// Owner returns st's, or "" if st is nil.
func (st *State) Owner() Owner {
	if st == nil {
		return ""
	}
	return Owner(st.KubeconfigPath)
}

func (o Owner) secretsID() string { return text.Digest("kubemint_cluster", string(o)) }

// kubeconfig uses only the file's name from the state, so that a changed state cannot make it write elsewhere.
func (o Owner) kubeconfig(env environ.Environment) string {
	return filepath.Join(env.Abs(kubeconfigDir), filepath.Base(filepath.Join("/", string(o))))
}

// Keep approves a's programs, stores its secrets in place of any earlier ones, and writes a kubeconfig that holds none.
func (o Owner) Keep(ctx context.Context, a *access.Access) error {
	if o == "" {
		return nil
	}
	r := a.Request()
	Approve(ctx, r.Env, a.Programs())
	_, withheld := split(r.Spec)
	var err error
	if len(withheld) == 0 {
		removeSecrets(r.Env, o.secretsID())
	} else {
		// The entry holds all the settings, so that a later run can check which cluster the secrets are for.
		err = store.Save(ctx, a.Store(), store.Entry{Kind: store.Secrets, ID: o.secretsID(), Label: a.Label()}, access.RecipeSchema.Only(r.Spec))
	}
	if err == nil {
		options := publish.Options{Write: fsutil.Keep, SecretsID: o.secretsID(), Withheld: slices.Collect(maps.Keys(withheld))}
		err = publish.Write(ctx, a, o.kubeconfig(r.Env), options)
	}
	if err != nil {
		o.RemoveKubeconfig(r.Env) // an older one might lead to another cluster or identity
	}
	return err
}

// RemoveKubeconfig removes the file, if it is on this machine.
func (o Owner) RemoveKubeconfig(env environ.Environment) {
	if o != "" {
		_ = os.Remove(o.kubeconfig(env))
	}
}

// Forget removes all that this machine keeps for st.
func (st *State) Forget(env environ.Environment) {
	st.Owner().RemoveKubeconfig(env)
	removeSecrets(env, st.Owner().secretsID())
	removeSecrets(env, st.firstSecretsID())
}

// firstSecretsID is where the first release stored the withheld settings, without the others.
func (st *State) firstSecretsID() string {
	first := st.Record
	first.Evidence, first.HostKey, first.Workspace, first.Off = Evidence{}, "", "", false
	return text.Digest("kubemint_cluster", st.KubeconfigPath, first.JSON())
}

func removeSecrets(env environ.Environment, id string) {
	secrets, err := store.ForEnv(env)
	if err == nil {
		_ = secrets.Remove(store.Secrets, id) // it may never have been on this machine
	}
}

// ErrWithheld is the failure for a value that is neither in the state nor on this machine.
var ErrWithheld = errors.New("the state leaves out")

// loadSecrets returns the values for those gaps of p that the state withholds.
func (st *State) loadSecrets(ctx context.Context, env environ.Environment, p Partial) (spec.Spec, error) {
	needed := slices.DeleteFunc(slices.Clone(st.Withheld), func(name string) bool { return p.Gaps[name] == "" })
	if len(needed) == 0 {
		return nil, nil
	}
	stored, err := st.loadSettings(ctx, env, p)
	secrets := spec.Spec{}
	var arguments []string
	for _, name := range needed {
		secrets[name] = stored[name]
		arguments = append(arguments, terraform.VariableName(name))
	}
	if errors.Is(err, fs.ErrNotExist) || err == nil && slices.Contains(slices.Collect(maps.Values(secrets)), "") {
		err = errors.New("this machine's store lacks it")
	}
	if err != nil {
		return nil, diagnose.Failure("%w %s, and %w", ErrWithheld, strings.Join(arguments, " and "), err)
	}
	return secrets, nil
}

// loadSettings returns what Keep has stored on this machine, if its secrets may join p.
func (st *State) loadSettings(ctx context.Context, env environ.Environment, p Partial) (spec.Spec, error) {
	secrets, err := store.ForEnv(env)
	if err != nil {
		return nil, err
	}
	stored, err := store.Load[spec.Spec](ctx, secrets, store.Secrets, st.Owner().secretsID())
	if err == nil && st.agrees(stored, p) {
		return stored, nil
	}
	first, firstErr := store.Load[spec.Spec](ctx, secrets, store.Secrets, st.firstSecretsID())
	if firstErr == nil && st.agrees(st.Spec.With(first), p) {
		return first, nil
	}
	return nil, cmp.Or(err, fs.ErrNotExist)
}

// agrees reports whether stored settings have the address that p names, and each value that the state supplies to p.
// So a stored secret goes only to the cluster that it was stored for, whatever the state has been changed to.
func (st *State) agrees(stored spec.Spec, p Partial) bool {
	for name, gap := range p.Gaps {
		if gap == Unknown && !slices.Contains(st.Withheld, name) && stored[name] != st.Spec[name] {
			return false
		}
	}
	differs := func(name string) bool { return stored[name] != p.Known[name] }
	return !slices.ContainsFunc(p.Known.Given(access.HostKey, access.PathKey), differs)
}
