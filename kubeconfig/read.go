// Package kubeconfig reads the kubeconfig it is told to, and no other, and
// renders ones that hold an exec recipe in place of a secret.
package kubeconfig

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/fsutil"
	"github.com/kubemint/kubemint/internal/base/text"
)

const execExtension = "client.authentication.k8s.io/exec"

// A Context is one cluster with one user. Its paths are absolute.
type Context struct {
	Name      string
	Namespace string
	Cluster   credential.Cluster
	// User has the file that defines it, if any, as its LocationOfOrigin.
	User     api.AuthInfo
	UserName string
	// Sole is set when the kubeconfig has no other context.
	Sole bool
}

// Parse returns the named context of a kubeconfig's text, or the current one
// if name is empty. Relative paths in the text start at dir.
func Parse(content, dir, name string) (Context, error) {
	return Choice{Context: name}.Parse(content, dir)
}

// Load is Parse for files. As with KUBECONFIG, the first file to set a name wins.
func Load(paths []string, name string) (Context, error) {
	return Choice{Context: name}.Load(paths)
}

// A Choice names a context, and a cluster or a user to take in place of its own, as kubectl's flags do. Each may be empty.
type Choice struct{ Context, Cluster, User string }

// Parse is the function Parse for this choice.
func (c Choice) Parse(content, dir string) (Context, error) {
	config, err := Decode(content, dir)
	if err != nil {
		return Context{}, err
	}
	return config.Choose(c)
}

// Load is the function Load for this choice.
func (c Choice) Load(paths []string) (Context, error) {
	config, err := Read(paths)
	if err != nil {
		return Context{}, err
	}
	return config.Choose(c)
}

// A Config is a whole kubeconfig, from which any number of contexts can be chosen.
type Config struct{ all *api.Config }

// Decode parses a kubeconfig's text. Relative paths in it start at dir.
func Decode(content, dir string) (Config, error) {
	config, err := decode(content, dir)
	return Config{config}, err
}

// Read is Decode for files, which it merges as Load does.
func Read(paths []string) (Config, error) {
	merged := api.NewConfig()
	for _, path := range slices.Backward(paths) {
		content, err := fsutil.ReadText(path)
		if err != nil {
			return Config{}, err
		}
		config, err := decode(content, filepath.Dir(path))
		if err != nil {
			return Config{}, fmt.Errorf("%s: %w", path, err)
		}
		for _, user := range config.AuthInfos {
			user.LocationOfOrigin = path
		}
		merged.CurrentContext = cmp.Or(config.CurrentContext, merged.CurrentContext)
		maps.Copy(merged.Contexts, config.Contexts)
		maps.Copy(merged.Clusters, config.Clusters)
		maps.Copy(merged.AuthInfos, config.AuthInfos)
	}
	return Config{merged}, nil
}

// Choose returns one context.
func (k Config) Choose(c Choice) (Context, error) {
	config := k.all
	name := cmp.Or(c.Context, config.CurrentContext)
	context := config.Contexts[name].DeepCopy()
	switch {
	case c.User != "" && config.AuthInfos[c.User] == nil:
		return Context{}, fmt.Errorf("it has no user %q; choose from %s", c.User, some(config.AuthInfos))
	case c.Cluster != "" && config.Clusters[c.Cluster] == nil:
		return Context{}, fmt.Errorf("it has no cluster %q; choose from %s", c.Cluster, some(config.Clusters))
	case name == "" && c.Cluster != "":
		context = api.NewContext()
	case len(config.Contexts) == 0:
		return Context{}, errors.New("it has no contexts")
	case name == "":
		return Context{}, fmt.Errorf("it has no current context; choose from %s", some(config.Contexts))
	case context == nil && c.Context != "":
		return Context{}, diagnose.Usage("{config_context}: the kubeconfig has no context %q; choose from %s", name, some(config.Contexts))
	case context == nil:
		return Context{}, fmt.Errorf("it has no context %q; choose from %s", name, some(config.Contexts))
	}
	context.Cluster, context.AuthInfo = cmp.Or(c.Cluster, context.Cluster), cmp.Or(c.User, context.AuthInfo)
	cluster := config.Clusters[context.Cluster]
	if cluster == nil {
		return Context{}, fmt.Errorf("context %q names the cluster %q, which is not there", name, context.Cluster)
	}
	chosen := Context{Name: name, Sole: len(config.Contexts) == 1, Namespace: context.Namespace, UserName: context.AuthInfo}
	chosen.Cluster = credential.Cluster{
		Server:        cluster.Server,
		TLSServerName: cluster.TLSServerName,
		Insecure:      cluster.InsecureSkipTLSVerify,
		CA:            cluster.CertificateAuthorityData,
		ProxyURL:      cluster.ProxyURL,
	}
	if extension, ok := cluster.Extensions[execExtension].(*runtime.Unknown); ok {
		chosen.Cluster.Config = extension.Raw
	}
	if user := config.AuthInfos[context.AuthInfo]; user != nil {
		chosen.User = *user.DeepCopy()
	}
	var err error
	if len(chosen.Cluster.CA) == 0 && cluster.CertificateAuthority != "" {
		chosen.Cluster.CA, err = fsutil.Read(cluster.CertificateAuthority)
	}
	if len(chosen.Cluster.CA) > 0 {
		chosen.Cluster.CA = []byte(text.PEM(text.Decode(chosen.Cluster.CA)))
	}
	return chosen, err
}

func some[T any](byName map[string]T) string {
	const shown = 20
	names := slices.Sorted(maps.Keys(byName))
	if len(names) > shown {
		return fmt.Sprintf("%q and %d more", names[:shown], len(names)-shown)
	}
	return fmt.Sprintf("%q", names)
}
