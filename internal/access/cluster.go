package access

import (
	"cmp"
	"crypto/x509"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/diagnose"
	"github.com/kubemint/kubemint/internal/environ"
	"github.com/kubemint/kubemint/internal/source"
	"github.com/kubemint/kubemint/internal/spec"
	"github.com/kubemint/kubemint/kubeconfig"
)

type foundCluster struct {
	cluster   credential.Cluster
	namespace string
	user      *api.AuthInfo
	pin       Pin
}

func errNoCluster() error {
	return diagnose.Usage("the spec names no cluster: host, kubeconfig and config_path are all empty").
		Fix("Set one of them. kubemint does not guess from ~/.kube/config or KUBECONFIG here.")
}

func namesCluster(s spec.Spec) bool {
	if s.Has(hostKey, textKey, pathKey) {
		return true
	}
	kind, err := chooseSource(s)
	return err == nil && !s.Has(ContextKey) && (kind.Cluster != nil || kind.LookUp != nil)
}

// lookedUp returns what a source's service says of the cluster, unless the
// spec, the recipe or the client has said it already.
func lookedUp(r Request, lookUp func() (credential.Cluster, error)) (f foundCluster, err error) {
	switch s := r.Spec; {
	case s.Has(hostKey) && (s.Has(caKey) || s.Bool(insecureKey)):
	case r.Pin.Server != "":
		f.cluster = credential.Cluster{Server: r.Pin.Server, CA: r.Pin.CA}
	case r.Client.Cluster != nil:
		f.cluster = *r.Client.Cluster
	default:
		if f.cluster, err = lookUp(); errors.Is(err, source.ErrNothingToLookUp) {
			err = nil
		}
	}
	f.pin.CA = f.cluster.CA
	return f, err
}

func findCluster(r Request, kind source.Kind, lookUp func() (credential.Cluster, error)) (f foundCluster, err error) {
	switch s := r.Spec; {
	case s.Has(textKey, pathKey):
		c, err := readContext(r)
		if err != nil {
			return f, err
		}
		if s.Bool(RequireContextKey) && !c.Sole && !s.Has(ContextKey) {
			return f, diagnose.Usage("config_context is missing, and the kubeconfig has several contexts").
				Fix("Name one (the current one is %q). This read runs again at apply, and must not follow `kubectl config use-context` to another cluster.", c.Name)
		}
		f = foundCluster{cluster: c.Cluster, namespace: c.Namespace, user: &c.User, pin: Pin{Context: c.Name}}
	case s.Has(ContextKey):
		return f, diagnose.Usage("config_context is set without kubeconfig or config_path")
	case kind.LookUp != nil:
		if f, err = lookedUp(r, lookUp); err != nil || f.cluster.Server == "" && !s.Has(hostKey) {
			return f, err
		}
	case s.Has(hostKey):
	case kind.Cluster != nil:
		if f.cluster, f.namespace, err = kind.Cluster(r.Env); err != nil {
			return f, err
		}
	case r.Client.Cluster != nil:
		f.cluster = *r.Client.Cluster
	default:
		return f, nil
	}
	f.pin.Server = f.cluster.Server
	if f.cluster, err = override(f.cluster, r.Spec); err != nil {
		return f, err
	}
	if r.Pin.Server != "" && r.Pin.Server != f.pin.Server {
		return f, errMoved(r.Pin.Server, f.pin.Server)
	}
	if asked := r.Client.Cluster; asked != nil && strings.TrimRight(asked.Server, "/") != strings.TrimRight(f.cluster.Server, "/") {
		return f, errMoved(f.cluster.Server, asked.Server)
	}
	return f, nil
}

func errMoved(was, now string) error {
	return diagnose.Failure("this recipe was made for %s, but the server is now %s", was, now).
		Fix("Put the kubeconfig back as it was, or plan again.")
}

func readContext(r Request) (kubeconfig.Context, error) {
	s := r.Spec
	name := cmp.Or(r.Pin.Context, s.Get(ContextKey))
	given := s.Given(textKey, pathKey)
	if len(given) > 1 {
		return kubeconfig.Context{}, diagnose.Usage("%s each name a kubeconfig", strings.Join(given, " and ")).Fix("Keep one of them.")
	}
	if s.Has(pathKey) {
		c, err := kubeconfig.Load(configPaths(r), name)
		if err != nil {
			return c, environ.FileError(pathKey.Name, err)
		}
		return c, nil
	}
	text, err := r.Env.Read(s, textKey)
	if err != nil {
		return kubeconfig.Context{}, err
	}
	dir := r.Env.Dir
	if file := s[textKey.Name+spec.FileSuffix]; file != "" {
		dir = filepath.Dir(r.Env.Abs(file))
	}
	c, err := kubeconfig.Parse(text, dir, name)
	if err != nil {
		return c, diagnose.Usage("%s: %w", given[0], err).Fix("kubeconfig takes the file's text, config_path its path, and config_context a context in it.")
	}
	return c, nil
}

// configPaths returns the files that config_path names.
func configPaths(r Request) []string {
	value := r.Spec.Get(pathKey)
	if _, err := os.Stat(r.Env.Abs(value)); err == nil && value != "" {
		return []string{r.Env.Abs(value)} // its name may hold the separator, as an ARN does
	}
	var paths []string
	for _, path := range filepath.SplitList(value) {
		if path != "" {
			paths = append(paths, r.Env.Abs(path))
		}
	}
	return paths
}

// override applies the spec's cluster keys to c and checks the outcome.
func override(c credential.Cluster, s spec.Spec) (credential.Cluster, error) {
	c.Server = cmp.Or(s.Get(hostKey), c.Server)
	c.TLSServerName = cmp.Or(s.Get(serverNameKey), c.TLSServerName)
	c.ProxyURL = cmp.Or(s.Get(proxyKey), c.ProxyURL)
	switch {
	case s.Has(caKey):
		c.CA, c.Insecure = []byte(s.Get(caKey)), s.Bool(insecureKey)
	case s.Bool(insecureKey):
		c.CA, c.Insecure = nil, true
	case s.Has(insecureKey):
		c.Insecure = false
	}
	if !strings.Contains(c.Server, "://") {
		c.Server = "https://" + c.Server
	}
	switch u, err := url.Parse(c.Server); {
	case err != nil || u.Hostname() == "" || u.User != nil || u.RawQuery != "" || u.Fragment != "" || !validPort(u):
		return c, diagnose.Usage("host must be a URL such as https://api.example.com:6443, with no user or query")
	case u.Scheme != "https":
		return c, diagnose.Usage("host must be an https URL: Kubernetes clients send no credential to any other")
	}
	if c.ProxyURL != "" {
		switch u, err := url.Parse(c.ProxyURL); {
		case err != nil || u.Hostname() == "" || !validPort(u) || !slices.Contains([]string{"http", "https", "socks5"}, u.Scheme):
			return c, diagnose.Usage("proxy_url must be an http://, https:// or socks5:// URL")
		case u.User != nil:
			return c, diagnose.Usage("proxy_url holds a login, which would end up in the kubeconfig and in Terraform's state").
				Fix("Put that URL in HTTPS_PROXY instead.")
		}
	}
	switch err := spec.NoPrivateKey(string(c.CA)); {
	case len(c.CA) > 0 && c.Insecure:
		return c, diagnose.Usage("insecure and cluster_ca_certificate exclude each other").Fix("Keep the certificate.")
	case err != nil:
		return c, diagnose.Usage("cluster_ca_certificate %w", err)
	case len(c.CA) > 0 && !x509.NewCertPool().AppendCertsFromPEM(c.CA):
		return c, diagnose.Usage("cluster_ca_certificate holds no PEM certificate")
	}
	return c, nil
}

func validPort(u *url.URL) bool {
	_, err := spec.Key{Type: spec.Port}.Parse(u.Port())
	return err == nil
}
