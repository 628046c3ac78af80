package access

import (
	"cmp"
	"slices"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/fsutil"
	"github.com/kubemint/kubemint/internal/base/recipe"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/kubeconfig"
)

// EachContext returns r once for each context of its kubeconfig, pinned to that context, and the current one's name.
// Opening them all parses each kubeconfig only once.
func EachContext(r Request) (requests []Request, current string, err error) {
	// One credential must not go to every cluster, nor every credential to one server.
	stray := append(r.Spec.Given(HostKey, caKey, serverNameKey), SourceKeys(r.Spec)...)
	if len(stray) == 0 && r.Spec["source"] != "" && r.Spec["source"] != "kubeconfig" {
		stray = []string{"source"}
	}
	if len(stray) > 0 {
		return nil, "", diagnose.Usage("--all-contexts takes each server and identity from the kubeconfig, so it excludes %s",
			diagnose.Keys(stray, " and ")).Fix("Leave one of them out.")
	}
	names, current, err := Contexts(r.Spec, r.Env)
	r.kubeconfigs = &kubeconfigs{parsed: map[string]kubeconfig.Config{}}
	for _, name := range names {
		r.Pin = recipe.Pin{Context: name}
		requests = append(requests, r)
	}
	return requests, current, err
}

// Contexts returns the names of the contexts in the kubeconfig that s names. The current
// one is config_context, or else the kubeconfig's own, and may be empty.
func Contexts(s spec.Spec, env environ.Environment) (names []string, current string, err error) {
	inline, err := env.Read(s, KubeconfigKey)
	if err != nil {
		return nil, "", err
	}
	texts := []string{inline}
	for _, path := range Paths(s.Get(PathKey), env) {
		text, err := fsutil.ReadText(path)
		if err != nil {
			return nil, "", environ.FileError(PathKey.Name, err)
		}
		texts = append(texts, text)
	}
	names, current, err = kubeconfig.Contexts(texts...)
	current = cmp.Or(s.Get(ContextKey), current)
	switch {
	case err != nil:
		return nil, "", diagnose.Usage("the kubeconfig is %w", err)
	case len(names) == 0:
		return nil, "", diagnose.Usage("the kubeconfig has no contexts")
	case s.Has(ContextKey) && !slices.Contains(names, current):
		return nil, "", diagnose.Usage("the kubeconfig has no context %q", current).Fix("Choose from %s.", diagnose.Some(names))
	}
	return names, current, nil
}

// OfContext returns the server of the context to which r is pinned, whatever its user is like.
func OfContext(r Request) (kubeconfig.Context, error) {
	c, err := readContext(r)
	if err != nil {
		return kubeconfig.Context{}, err
	}
	server, err := override(c.Cluster, r.Spec)
	return kubeconfig.Context{Name: c.Name, Namespace: cmp.Or(r.Spec.Get(NamespaceKey), c.Namespace), Cluster: server}, err
}
