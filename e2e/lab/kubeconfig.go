package lab

import (
	"time"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
)

// SecretVar carries a cluster's Secret to `lab token`.
const SecretVar = "LAB_SECRET"

// Plugin returns a kubeconfig user who gets tokens from `lab token`, as a cloud's
// users do from its CLI. Each mint adds a line to the file mints.
func (c *Cluster) Plugin(user string, life time.Duration, mints string) *api.AuthInfo {
	return &api.AuthInfo{Exec: &api.ExecConfig{
		APIVersion:      "client.authentication.k8s.io/v1beta1",
		Command:         "lab",
		Args:            []string{"token", user, life.String(), mints},
		Env:             []api.ExecEnvVar{{Name: SecretVar, Value: c.Secret}},
		InteractiveMode: api.NeverExecInteractiveMode,
	}}
}

// Kubeconfig returns the text of a kubeconfig for user on c.
func (c *Cluster) Kubeconfig(user *api.AuthInfo) (string, error) {
	data, err := clientcmd.Write(api.Config{
		CurrentContext: "lab",
		Contexts:       map[string]*api.Context{"lab": {Cluster: "lab", AuthInfo: "lab"}},
		Clusters:       map[string]*api.Cluster{"lab": {Server: c.Host(), CertificateAuthorityData: []byte(c.CA.Certificate)}},
		AuthInfos:      map[string]*api.AuthInfo{"lab": user},
	})
	return string(data), err
}
