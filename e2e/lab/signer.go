package lab

import (
	"os"

	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubemint/kubemint/internal/testutil"
)

// StartSigner runs kube-controller-manager with only its certificate signer.
func (c *Cluster) StartSigner() (*testutil.Process, error) {
	config, err := c.Kubeconfig(&api.AuthInfo{ClientCertificateData: []byte(c.Admin.Certificate), ClientKeyData: []byte(c.Admin.Key)})
	if err != nil {
		return nil, err
	}
	for name, content := range map[string]string{"signer.yaml": config, "ca.key": c.CA.Key} {
		if err := os.WriteFile(c.path(name), []byte(content), 0o600); err != nil {
			return nil, err
		}
	}
	return testutil.StartProcess(c.path("signer.log"), nil, "kube-controller-manager", "--kubeconfig="+c.path("signer.yaml"),
		"--controllers=certificatesigningrequest-signing-controller", "--leader-elect=false", "--secure-port=0",
		"--cluster-signing-cert-file="+c.path("ca.crt"), "--cluster-signing-key-file="+c.path("ca.key"))
}
