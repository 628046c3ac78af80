package publish

import (
	"context"
	"fmt"
	"path/filepath"

	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/store"
	"github.com/kubemint/kubemint/internal/base/text"
	"github.com/kubemint/kubemint/internal/cluster/access"
	"github.com/kubemint/kubemint/internal/serve/relay"
	"github.com/kubemint/kubemint/kubeconfig"
)

// AllContexts writes a kubeconfig with a recipe for each context of r's, and returns the current one's name.
// It runs no plugin and contacts no cluster, so a broken context fails only when it is used.
func AllContexts(ctx context.Context, r access.Request, path string, o Options) (current string, err error) {
	requests, current, err := access.EachContext(r)
	if err != nil {
		return "", err
	}
	var contexts []kubeconfig.Context
	for _, r := range requests {
		c, err := lazyContext(ctx, r, o)
		if err != nil {
			r.Warn(fmt.Errorf("context %s is left out: %w", r.Pin.Context, err))
			continue
		}
		contexts = append(contexts, c)
	}
	if ctx.Err() != nil {
		return "", ctx.Err()
	}
	if len(contexts) == 0 {
		return "", diagnose.Usage("none of the kubeconfig's contexts can be used")
	}
	if err := storeSecrets(ctx, r, "every context of a kubeconfig", o); err != nil {
		return "", err
	}
	data, err := kubeconfig.RenderAll(current, contexts)
	if err != nil {
		return "", err
	}
	return current, writeFile(ctx, r, path, data, o.Write)
}

// lazyContext fails only if the context has no server, or no relay to it, to write down.
func lazyContext(ctx context.Context, r access.Request, o Options) (kubeconfig.Context, error) {
	a, err := access.Open(ctx, r)
	if err == nil {
		return Context(a, o), relay.Check(a)
	}
	// The recipe reports the error to whoever uses it, or works if that has been fixed by then.
	c, unread := access.OfContext(r)
	if access.NamesRoute(r.Spec, c.Cluster) {
		return kubeconfig.Context{}, err
	}
	r.Pin.Server = c.Cluster.Server
	c.User = api.AuthInfo{Exec: execBlock(r, recipeOf(r, o), o)}
	return c, unread
}

// AllContextsPath is where the kubeconfig of AllContexts stays, if it is to.
func AllContextsPath(r access.Request) (string, error) {
	s, err := store.ForEnv(r.Env)
	if err != nil {
		return "", err
	}
	dir, err := s.Folder("kubeconfigs")
	if err != nil {
		return "", diagnose.Failure("cannot write the kubeconfig: %w", err).Fix("Set %s to a folder you can write.", environ.CacheDirVar)
	}
	// The same spec may mean other files in another folder.
	return filepath.Join(dir, "all-"+text.Digest(r.Env.Dir, access.SpecHash(r.Spec))[:32]), nil
}
