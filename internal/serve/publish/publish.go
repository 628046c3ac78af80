// Package publish hands an access to other programs: as a recipe, and as a kubeconfig that holds one.
package publish

import (
	"cmp"
	"context"

	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/fsutil"
	"github.com/kubemint/kubemint/internal/base/recipe"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/base/store"
	"github.com/kubemint/kubemint/internal/cluster/access"
	"github.com/kubemint/kubemint/internal/serve/relay"
	"github.com/kubemint/kubemint/kubeconfig"
)

// A WriteFunc puts a file in place: fsutil.Keep, or the Create of some TempFiles.
type WriteFunc func(ctx context.Context, path string, data []byte) error

// Options say how an access is published.
type Options struct {
	// Write puts the kubeconfig and the stored secrets in place.
	Write WriteFunc
	// ForChild says that the recipe will run under environ.ForChild.
	ForChild bool
	// RelayPort is where the access's relay runs. With 0, the recipe starts it on its usual port if one is needed.
	RelayPort int
	// SecretsID, if set, is the stored entry that holds the inline secrets, in place of one named after them.
	SecretsID string
	// Withheld names more keys that only that entry is to hold.
	Withheld []string
	// Adjust, if set, changes the exec block before it is rendered.
	Adjust func(*api.ExecConfig)
}

// ForClient returns the cluster as another program is to dial it, and the recipe to go with that.
func ForClient(a *access.Access, o Options) (credential.Cluster, recipe.Recipe) {
	c, made := a.Cluster, recipeOf(a.Request(), o)
	made.RelayPort = cmp.Or(o.RelayPort, relay.Port(a))
	if made.RelayPort != 0 {
		c.ProxyURL = recipe.RelayURL(made.RelayPort)
	}
	return c, made
}

func recipeOf(r access.Request, o Options) recipe.Recipe {
	public, secret := access.RecipeSchema.Split(r.Spec)
	if r.Pin.Context != "" {
		public[access.ContextKey.Name] = r.Pin.Context
	}
	made := recipe.Recipe{Spec: public, Server: r.Pin.Server, CA: r.Pin.CA, Dir: r.Env.Dir, Generated: true}
	for _, name := range o.Withheld {
		delete(public, name)
	}
	if len(secret)+len(o.Withheld) > 0 {
		made.Secrets = o.secretsID(r)
	}
	return made
}

func (o Options) secretsID(r access.Request) string {
	if o.SecretsID != "" {
		return o.SecretsID
	}
	return r.SecretsID()
}

// Kubeconfig stores the inline secrets, waits for the cluster, and only then writes a kubeconfig at path.
func Kubeconfig(ctx context.Context, a *access.Access, path string, o Options) error {
	if err := Prepare(ctx, a, o); err != nil {
		return err
	}
	return Write(ctx, a, path, o)
}

// Prepare is Kubeconfig without its last step.
func Prepare(ctx context.Context, a *access.Access, o Options) error {
	if err := relay.Check(a); err != nil {
		return err
	}
	if err := storeSecrets(ctx, a.Request(), a.Label(), o); err != nil {
		return err
	}
	return a.Wait(ctx)
}

// Write is the last step of Kubeconfig alone.
func Write(ctx context.Context, a *access.Access, path string, o Options) error {
	if err := relay.Check(a); err != nil {
		return err
	}
	data, err := kubeconfig.Render(Context(a, o))
	if err != nil {
		return err
	}
	return writeFile(ctx, a.Request(), path, data, o.Write)
}

func writeFile(ctx context.Context, r access.Request, path string, data []byte, write WriteFunc) error {
	if !replaceable(r, path) {
		return diagnose.Failure("%s is a source or someone else's file, so it stays as it is", path).Fix("Move it, or choose another name.")
	}
	if err := write(ctx, path, data); err != nil {
		return diagnose.Failure("cannot write the kubeconfig: %w", err).Fix("Make that folder writable.")
	}
	return nil
}

func replaceable(r access.Request, path string) bool {
	for _, source := range access.Paths(r.Spec.Get(access.PathKey), r.Env) {
		if fsutil.Same(source, path) {
			return false
		}
	}
	old, err := fsutil.Read(path)
	return err != nil || len(old) == 0 || kubeconfig.Rendered(old)
}

// Secrets stores the spec's inline secrets, if it has any, where its recipe finds them.
func Secrets(ctx context.Context, a *access.Access, write WriteFunc) error {
	return storeSecrets(ctx, a.Request(), a.Label(), Options{Write: write})
}

func storeSecrets(ctx context.Context, r access.Request, label string, o Options) error {
	_, secret := access.RecipeSchema.Split(r.Spec)
	if len(secret) == 0 {
		return nil
	}
	s, err := store.ForEnv(r.Env)
	if err != nil {
		return err
	}
	entry := store.Entry{Kind: store.Secrets, ID: o.secretsID(r), Label: label}
	path, data, err := s.Seal(ctx, entry, []byte(spec.JSON(secret)))
	if err == nil {
		err = o.Write(ctx, path, data)
	}
	if err != nil {
		return diagnose.Failure("cannot store the spec's inline secrets: %w", err).
			Fix("Set %s to a folder you can write, or pass secrets in their _file or _env form, which stores nothing.", environ.CacheDirVar)
	}
	return nil
}

// Context returns the kubeconfig's one context.
func Context(a *access.Access, o Options) kubeconfig.Context {
	r := a.Request()
	c, made := ForClient(a, o)
	as := a.Target().As
	made.Impersonation = access.ImpersonationID(as)
	user := api.AuthInfo{
		Exec:        execBlock(r, made, o),
		Impersonate: as.UserName, ImpersonateUID: as.UID, ImpersonateGroups: as.Groups, ImpersonateUserExtra: as.Extra,
	}
	name := cmp.Or(r.Pin.Context, r.Spec.Get(spec.NameKey))
	return kubeconfig.Context{Name: name, Namespace: a.Namespace, Cluster: c, User: user}
}

func execBlock(r access.Request, made recipe.Recipe, o Options) *api.ExecConfig {
	made.OuterEnv = o.ForChild
	exec := &api.ExecConfig{
		APIVersion:      credential.V1,
		Command:         recipe.Command(r.Env),
		Args:            made.Args(access.RecipeSchema),
		InteractiveMode: api.IfAvailableExecInteractiveMode,
		InstallHint:     "This kubeconfig gets its credentials from kubemint. Put kubemint on PATH.",
	}
	// The file belongs to this machine, so unlike a result it may say where the secrets are.
	if dir := r.Env.Vars.Get(environ.CacheDirVar); dir != "" {
		exec.Env = []api.ExecEnvVar{{Name: environ.CacheDirVar, Value: dir}}
	}
	if run := r.Env.Vars.Get(environ.RunVar); run != "" && o.ForChild {
		exec.Env = append(exec.Env, api.ExecEnvVar{Name: environ.RunVar, Value: run})
	}
	if o.Adjust != nil {
		o.Adjust(exec)
	}
	return exec
}
