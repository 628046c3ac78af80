package kubeconfig

import (
	"bytes"
	"cmp"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
)

const (
	marker = "# Written by kubemint"
	header = marker + " (format 1). It holds no secret, and edits are overwritten.\n"
)

// Render returns a kubeconfig with c as its only context. Of the user it takes
// the exec plugin alone, so no token or key can reach the file.
func Render(c Context) ([]byte, error) {
	name := cmp.Or(c.Name, "kubemint")
	data, err := clientcmd.Write(api.Config{
		CurrentContext: name,
		Contexts:       map[string]*api.Context{name: {Cluster: name, AuthInfo: name, Namespace: c.Namespace}},
		AuthInfos:      map[string]*api.AuthInfo{name: {Exec: c.User.Exec}},
		Clusters: map[string]*api.Cluster{name: {
			Server:                   c.Cluster.Server,
			TLSServerName:            c.Cluster.TLSServerName,
			InsecureSkipTLSVerify:    c.Cluster.Insecure,
			CertificateAuthorityData: c.Cluster.CA,
			ProxyURL:                 c.Cluster.ProxyURL,
		}},
	})
	if err != nil {
		return nil, err
	}
	return append([]byte(header), data...), nil
}

// Rendered reports whether data came from Render.
func Rendered(data []byte) bool { return bytes.HasPrefix(data, []byte(marker)) }
