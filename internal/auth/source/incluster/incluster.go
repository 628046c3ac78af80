// Package incluster is the source for the service account of the pod that
// kubemint runs in.
package incluster

import (
	"cmp"
	"net"
	"path/filepath"
	"strings"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/auth/cachekey"
	"github.com/kubemint/kubemint/internal/auth/source"
	"github.com/kubemint/kubemint/internal/auth/source/static"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/fsutil"
)

// Kind registers the source. It has no keys, so it is never inferred.
var Kind = mount("/var/run/secrets/kubernetes.io/serviceaccount").kind()

// A mount is the folder where the kubelet projects a pod's credentials.
type mount string

func (m mount) kind() source.Kind {
	return source.Kind{Name: "in-cluster", Cluster: m.cluster, Open: m.open}
}

func (m mount) read(name string) (string, error) {
	text, err := fsutil.ReadText(filepath.Join(string(m), name))
	if err != nil {
		return "", diagnose.Usage("source in-cluster: %w", err).Fix("Run in a pod that has automountServiceAccountToken on.")
	}
	return strings.TrimSpace(text), nil
}

func (m mount) cluster(env environ.Environment) (credential.Cluster, string, error) {
	host := env.Vars.Get("KUBERNETES_SERVICE_HOST")
	if host == "" {
		return credential.Cluster{}, "", diagnose.Usage("source is in-cluster, but KUBERNETES_SERVICE_HOST is not set").
			Fix("Run in a pod, or choose another source.")
	}
	ca, err := m.read("ca.crt")
	namespace, _ := m.read("namespace")
	address := net.JoinHostPort(host, cmp.Or(env.Vars.Get("KUBERNETES_SERVICE_PORT"), "443"))
	return credential.Cluster{Server: "https://" + address, CA: []byte(ca + "\n")}, namespace, err
}

func (m mount) open(source.Input) (source.Identity, error) {
	token, err := m.read("token")
	id := static.Identity(credential.Credential{Token: token}, "the pod's service account", true)
	id.Key = func() cachekey.Key {
		return cachekey.New("in-cluster", string(m)).With(cachekey.Machine(), cachekey.Contents(token))
	}
	return id, err
}
