package access

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/recipe"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/kubeconfig"
)

// kubeconfigs has those that were parsed already. With nil, each is read anew, as a renewal needs. It is safe for concurrent use.
type kubeconfigs struct {
	mu     sync.Mutex
	parsed map[string]kubeconfig.Config // by their paths, or their folder and text
}

func (k *kubeconfigs) get(key []string, read func() (kubeconfig.Config, error)) (kubeconfig.Config, error) {
	if k == nil {
		return read()
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	id := strings.Join(key, "\x00")
	if config, known := k.parsed[id]; known {
		return config, nil
	}
	config, err := read()
	if err == nil {
		k.parsed[id] = config
	}
	return config, err
}

func fromKubeconfig(r Request) (Cluster, error) {
	s := r.Spec
	c, err := readContext(r)
	if err != nil {
		return Cluster{}, err
	}
	if s.Bool(RequireContextKey) && !c.Sole && !s.Has(ContextKey) {
		return Cluster{}, diagnose.Usage("{config_context} is missing, and the kubeconfig has several contexts").
			Fix("Name one (the current one is %q). This read runs again at apply, "+
				"and must not follow `kubectl config use-context` to another cluster.", c.Name)
	}
	return Cluster{Cluster: c.Cluster, Namespace: c.Namespace, User: &c.User, UserName: c.UserName, Pin: recipe.Pin{Context: c.Name}}, nil
}

func readContext(r Request) (kubeconfig.Context, error) {
	s, env := r.Spec, r.Env
	name := cmp.Or(r.Pin.Context, s.Get(ContextKey))
	given := s.Given(KubeconfigKey, PathKey)
	if len(given) > 1 {
		return kubeconfig.Context{}, diagnose.Usage("%s each name a kubeconfig", diagnose.Keys(given, " and ")).Fix("Keep one of them.")
	}
	choose := func(config kubeconfig.Config, err error) (kubeconfig.Context, error) {
		if err != nil {
			return kubeconfig.Context{}, err
		}
		return config.Choose(kubeconfig.Choice{Context: name, Cluster: s.Get(ContextClusterKey), User: s.Get(contextUserKey)})
	}
	if s.Has(PathKey) {
		paths := Paths(s.Get(PathKey), env)
		c, err := choose(r.kubeconfigs.get(paths, func() (kubeconfig.Config, error) { return kubeconfig.Read(paths) }))
		if err != nil && len(diagnose.KeysOf(err)) == 0 {
			err = environ.FileError(PathKey.Name, err)
		}
		return c, err
	}
	text, err := env.Read(s, KubeconfigKey)
	if err != nil {
		return kubeconfig.Context{}, err
	}
	dir, file := env.Dir, s[KubeconfigKey.Name+spec.FileSuffix]
	if file != "" {
		file = env.Abs(file)
		dir = filepath.Dir(file)
	}
	c, err := choose(r.kubeconfigs.get([]string{dir, text}, func() (kubeconfig.Config, error) { return kubeconfig.Decode(text, dir) }))
	c.User.LocationOfOrigin = file
	if err != nil && len(diagnose.KeysOf(err)) == 0 {
		err = diagnose.Usage("%s: %w", diagnose.Key(given[0]), err).
			Fix("{kubeconfig} takes the file's text, {config_path} its path, and {config_context} a context in it.")
	}
	return c, err
}

// Paths returns the files that a value of config_path or KUBECONFIG names.
func Paths(value string, env environ.Environment) []string {
	if _, err := os.Stat(env.Abs(value)); err == nil && value != "" {
		return []string{env.Abs(value)} // its name may hold the separator, as an ARN does
	}
	var paths []string
	for _, path := range filepath.SplitList(value) {
		if path != "" {
			paths = append(paths, env.Abs(path))
		}
	}
	// As in kubectl, a file that is missing beside one that is there counts as empty.
	present := slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
		_, err := os.Stat(path)
		return errors.Is(err, fs.ErrNotExist)
	})
	if len(present) > 0 {
		return present
	}
	return paths
}

// DefaultPaths returns the kubeconfig files that kubectl would read, as they were named.
func DefaultPaths(env environ.Environment) ([]string, error) {
	paths, looked := filepath.SplitList(env.Vars.Get("KUBECONFIG")), "KUBECONFIG names no file that exists"
	if len(paths) == 0 {
		paths, looked = []string{"~/.kube/config"}, "there is no ~/.kube/config"
	}
	paths = slices.DeleteFunc(paths, func(path string) bool {
		_, err := os.Stat(env.Abs(path))
		return path == "" || err != nil
	})
	if len(paths) == 0 && env.Vars.Get("KUBERNETES_SERVICE_HOST") != "" {
		return nil, diagnose.Usage("no cluster was named, and %s", looked).
			Fix("Pass --source in-cluster to use this pod's service account, or else --kubeconfig or --host.")
	}
	if len(paths) == 0 {
		return nil, diagnose.Usage("no cluster was named, and %s", looked).Fix("Pass --kubeconfig or --host.")
	}
	return paths, nil
}
