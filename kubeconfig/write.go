package kubeconfig

import (
	"cmp"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubemint/kubemint/internal/base/recipe"
)

const header = "# Written by kubemint (format 1). It holds no secret, and edits are overwritten.\n"

// DefaultName is the name that Render gives a context that has none.
const DefaultName = "kubemint"

// Render returns a kubeconfig with c as its only context. Of the user it takes
// only the exec plugin and whom it impersonates, so no token or key can reach the file.
func Render(c Context) ([]byte, error) {
	c.Name = cmp.Or(c.Name, DefaultName)
	return RenderAll(c.Name, []Context{c})
}

// RenderAll is Render for several contexts. Each gets a cluster and a user of its own name.
func RenderAll(current string, contexts []Context) ([]byte, error) {
	config := api.NewConfig()
	config.CurrentContext = current
	for _, c := range contexts {
		config.Contexts[c.Name] = &api.Context{Cluster: c.Name, AuthInfo: c.Name, Namespace: c.Namespace}
		config.AuthInfos[c.Name] = &api.AuthInfo{
			Exec: c.User.Exec, Impersonate: c.User.Impersonate, ImpersonateUID: c.User.ImpersonateUID,
			ImpersonateGroups: c.User.ImpersonateGroups, ImpersonateUserExtra: c.User.ImpersonateUserExtra,
		}
		config.Clusters[c.Name] = &api.Cluster{
			Server:                   c.Cluster.Server,
			TLSServerName:            c.Cluster.TLSServerName,
			InsecureSkipTLSVerify:    c.Cluster.Insecure,
			CertificateAuthorityData: c.Cluster.CA,
			ProxyURL:                 c.Cluster.ProxyURL,
		}
	}
	data, err := clientcmd.Write(*config)
	if err != nil {
		return nil, err
	}
	return append([]byte(header), data...), nil
}

// Rendered reports whether data holds recipes and nothing else worth keeping.
// It goes by content, since kubectl drops the header when it edits a file.
func Rendered(data []byte) bool {
	config, err := load(string(data))
	if err != nil || len(config.AuthInfos) == 0 || len(config.Clusters) != len(config.AuthInfos) {
		return false
	}
	for _, user := range config.AuthInfos {
		if !onlyRecipe(user) {
			return false
		}
	}
	return true
}

func onlyRecipe(user *api.AuthInfo) bool {
	return user.Exec != nil && recipe.Generated(user.Exec.Args) &&
		user.Token+user.TokenFile+user.ClientCertificate+user.Username == "" && len(user.ClientCertificateData) == 0 &&
		(user.Impersonate == "" || recipe.Impersonates(user.Exec.Args))
}
