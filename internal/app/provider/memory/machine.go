package memory

import (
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

// Owner returns m's, or "" if m is nil.
func (m *Memory) Owner() Owner {
	if m == nil {
		return ""
	}
	return Owner(m.KubeconfigPath)
}

func (o Owner) secretsID() string { return text.Digest("kubemint_cluster", string(o)) }

// kubeconfig takes only the last part of a path from the state, which can therefore name no other file.
func (o Owner) kubeconfig(env environ.Environment) string {
	return filepath.Join(env.Abs(kubeconfigDir), filepath.Base(filepath.Join("/", string(o))))
}

// Keep stores a's secrets in place of any earlier ones, and writes a kubeconfig that holds none.
func (o Owner) Keep(ctx context.Context, a *access.Access) error {
	if o == "" {
		return nil
	}
	r := a.Request()
	_, withheld := split(r.Spec)
	var err error
	if len(withheld) == 0 {
		removeSecrets(r.Env, o.secretsID())
	} else {
		// With the other settings, so that the secrets never join any but their own.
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

// Forget removes all that this machine keeps for m.
func (m *Memory) Forget(env environ.Environment) {
	m.Owner().RemoveKubeconfig(env)
	removeSecrets(env, m.Owner().secretsID())
	removeSecrets(env, m.firstSecretsID())
}

// firstSecretsID is where the first release stored the withheld settings, without the others.
func (m *Memory) firstSecretsID() string {
	first := m.Record
	first.UID, first.HostKey, first.Workspace, first.Off = "", "", "", false
	return text.Digest("kubemint_cluster", m.KubeconfigPath, first.JSON())
}

func removeSecrets(env environ.Environment, id string) {
	secrets, err := store.ForEnv(env)
	if err == nil {
		_ = secrets.Remove(store.Secrets, id) // it may never have been on this machine
	}
}

func (m *Memory) loadSecrets(ctx context.Context, env environ.Environment) (spec.Spec, error) {
	if len(m.Withheld) == 0 {
		return nil, nil
	}
	secrets, err := store.ForEnv(env)
	if err != nil {
		return nil, err
	}
	stored, err := store.Load[spec.Spec](ctx, secrets, store.Secrets, m.Owner().secretsID())
	if err != nil || !m.holds(stored) {
		var firstErr error
		stored, firstErr = store.Load[spec.Spec](ctx, secrets, store.Secrets, m.firstSecretsID())
		if firstErr == nil || err == nil {
			err = firstErr
		}
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = errors.New("this machine's store lacks it")
	}
	if err != nil {
		return nil, diagnose.Failure("the state leaves out %s, and %w", strings.Join(m.withheldArguments(), " and "), err)
	}
	return stored, nil
}

// holds reports whether settings are the remembered ones, in all that the state holds of them.
func (m *Memory) holds(settings spec.Spec) bool {
	rest := maps.Clone(settings)
	maps.DeleteFunc(rest, func(name, _ string) bool { return slices.Contains(m.Withheld, name) })
	return maps.Equal(rest, m.Spec)
}

// withheldArguments returns the provider block's names for the withheld keys.
func (m *Memory) withheldArguments() (names []string) {
	for _, key := range m.Withheld {
		names = append(names, terraform.VariableName(key))
	}
	return names
}
