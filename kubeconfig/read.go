// Package kubeconfig reads the kubeconfig it is told to, and no other, and
// renders ones that hold an exec recipe in place of a secret.
package kubeconfig

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/fsutil"
	"github.com/kubemint/kubemint/internal/text"
)

const execExtension = "client.authentication.k8s.io/exec"

// A Context is one cluster with one user. Its paths are absolute.
type Context struct {
	Name      string
	Namespace string
	Cluster   credential.Cluster
	User      api.AuthInfo
	// Sole is set when the kubeconfig has no other context.
	Sole bool
}

// Parse returns the named context of a kubeconfig's text, or the current one
// if name is empty. Relative paths in the text start at dir.
func Parse(content, dir, name string) (Context, error) {
	config, err := decode(content, dir)
	if err != nil {
		return Context{}, err
	}
	return choose(config, name)
}

// Load is Parse for files. As with KUBECONFIG, the first file to set a name wins.
func Load(paths []string, name string) (Context, error) {
	merged := api.NewConfig()
	for _, path := range slices.Backward(paths) {
		content, err := fsutil.ReadText(path)
		if err != nil {
			return Context{}, err
		}
		config, err := decode(content, filepath.Dir(path))
		if err != nil {
			return Context{}, fmt.Errorf("%s: %w", path, err)
		}
		merged.CurrentContext = cmp.Or(config.CurrentContext, merged.CurrentContext)
		maps.Copy(merged.Contexts, config.Contexts)
		maps.Copy(merged.Clusters, config.Clusters)
		maps.Copy(merged.AuthInfos, config.AuthInfos)
	}
	return choose(merged, name)
}

func decode(content, dir string) (*api.Config, error) {
	config, err := clientcmd.Load([]byte(content))
	if err != nil {
		if mended, failed := clientcmd.Load([]byte(text.Dedent(content))); failed == nil {
			config, err = mended, nil
		}
	}
	if err != nil {
		// The parser's own message may quote a secret.
		switch line := regexp.MustCompile(`^yaml: (line \d+):`).FindStringSubmatch(err.Error()); {
		case line != nil:
			return nil, fmt.Errorf("not a kubeconfig: the YAML breaks at %s", line[1])
		case strings.Contains(err.Error(), "illegal base64"):
			return nil, errors.New("not a kubeconfig: a certificate or key field is not base64")
		case strings.Contains(err.Error(), "duplicate name"):
			return nil, errors.New("not a kubeconfig: two clusters, users or contexts have one name")
		}
		return nil, errors.New("not a kubeconfig")
	}
	if dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	return config, clientcmd.ResolvePaths(clientcmd.GetConfigFileReferences(config), dir)
}

func choose(config *api.Config, name string) (Context, error) {
	names := slices.Sorted(maps.Keys(config.Contexts))
	name = cmp.Or(name, config.CurrentContext)
	context := config.Contexts[name]
	switch {
	case len(names) == 0:
		return Context{}, errors.New("it has no contexts")
	case name == "":
		return Context{}, fmt.Errorf("it has no current context; choose from %s", some(names))
	case context == nil:
		return Context{}, fmt.Errorf("it has no context %q; choose from %s", name, some(names))
	}
	cluster := config.Clusters[context.Cluster]
	if cluster == nil {
		return Context{}, fmt.Errorf("context %q names the cluster %q, which is not there", name, context.Cluster)
	}
	chosen := Context{Name: name, Sole: len(names) == 1, Namespace: context.Namespace, Cluster: credential.Cluster{
		Server:        cluster.Server,
		TLSServerName: cluster.TLSServerName,
		Insecure:      cluster.InsecureSkipTLSVerify,
		CA:            cluster.CertificateAuthorityData,
		ProxyURL:      cluster.ProxyURL,
	}}
	if extension, ok := cluster.Extensions[execExtension].(*runtime.Unknown); ok {
		chosen.Cluster.Config = extension.Raw
	}
	if user := config.AuthInfos[context.AuthInfo]; user != nil {
		chosen.User = *user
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

func some(names []string) string {
	const shown = 20
	if len(names) > shown {
		return fmt.Sprintf("%q and %d more", names[:shown], len(names)-shown)
	}
	return fmt.Sprintf("%q", names)
}
