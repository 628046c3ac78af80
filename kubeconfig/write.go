package kubeconfig

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubemint/kubemint/internal/recipe"
)

const header = "# Written by kubemint (format 1). It holds no secret, and edits are overwritten.\n"

// Render returns a kubeconfig with c as its only context. Of the user it takes
// only the exec plugin and whom it impersonates, so no token or key can reach the file.
func Render(c Context) ([]byte, error) {
	name := cmp.Or(c.Name, "kubemint")
	data, err := clientcmd.Write(api.Config{
		CurrentContext: name,
		Contexts:       map[string]*api.Context{name: {Cluster: name, AuthInfo: name, Namespace: c.Namespace}},
		AuthInfos: map[string]*api.AuthInfo{name: {
			Exec: c.User.Exec, Impersonate: c.User.Impersonate, ImpersonateUID: c.User.ImpersonateUID,
			ImpersonateGroups: c.User.ImpersonateGroups, ImpersonateUserExtra: c.User.ImpersonateUserExtra,
		}},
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

// Rendered reports whether data holds one recipe and nothing else worth keeping.
// It goes by content, since kubectl drops the header when it edits a file.
func Rendered(data []byte) bool {
	config, err := clientcmd.Load(data)
	if err != nil || len(config.Clusters) != 1 || len(config.AuthInfos) != 1 {
		return false
	}
	user := slices.Collect(maps.Values(config.AuthInfos))[0]
	return user.Exec != nil && recipe.Generated(user.Exec.Args) &&
		user.Token+user.TokenFile+user.ClientCertificate+user.Username == "" && len(user.ClientCertificateData) == 0 &&
		(user.Impersonate == "" || recipe.Impersonates(user.Exec.Args))
}
