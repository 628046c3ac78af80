// Package aks is the source for Microsoft Entra tokens for AKS.
package aks

import (
	"cmp"
	"strings"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/auth/cachekey"
	"github.com/kubemint/kubemint/internal/auth/signin"
	"github.com/kubemint/kubemint/internal/auth/source"
	"github.com/kubemint/kubemint/internal/base/spec"
)

// AKS's own applications, the same in every cloud.
const (
	serverApp    = "6dae42f8-4368-4678-94ff-3960e28e3630"
	publicClient = "80faf920-1908-4b52-b5ef-a8e7bedfc67a"
)

// The values of login.
const (
	spn              = "spn"
	workloadIdentity = "workloadidentity"
	managedIdentity  = "msi"
	azureCLI         = "azurecli"
	deviceCode       = "devicecode"
	azurePipelines   = "azurepipelines"
)

var (
	loginKey = spec.Key{Name: "login", Type: spec.Text,
		Check: spec.OneOf(spn, workloadIdentity, azurePipelines, managedIdentity, azureCLI, deviceCode),
		Help: "How to sign in to Entra: `spn`, `workloadidentity`, `azurepipelines`, `msi`, `azurecli` or `devicecode` " +
			"(default with a secret or certificate: `spn`)"}
	tenantKey = spec.Key{Name: "tenant_id", Type: spec.Text, Check: spec.Matches(`[[:alnum:]][-.[:alnum:]]*`, "a tenant's ID or domain"),
		Help: "Entra tenant (default: the kubeconfig's, or ARM_TENANT_ID or AZURE_TENANT_ID)"}
	certificateKey = spec.Key{Name: "azure_certificate", Type: spec.Blob, Secret: true,
		Help: "The service principal's certificate with its key, as PEM or PKCS #12"}
	passwordKey    = spec.Key{Name: "azure_certificate_password", Type: spec.Text, Secret: true, Help: "Password of that PKCS #12 data"}
	environmentKey = spec.Key{Name: "azure_environment", Type: spec.Text, Check: checkEnvironment,
		Help: "Azure cloud: `public`, `usgovernment` or `china` (default: the kubeconfig's, else `public`)"}
	serverKey = spec.Key{Name: "server_id", Type: spec.Text, Check: spec.Matches(`[[:alnum:]][-.:/\w]*`, "an application's ID"),
		Help: "Application that the token is for (default: the kubeconfig's, else AKS's own)"}
)

// Kind registers the source.
var Kind = source.Kind{Name: "aks", Open: open, Keys: []spec.Key{loginKey, tenantKey, source.ClientIDKey, source.ClientSecretKey,
	certificateKey, passwordKey, environmentKey, serverKey, source.IssuerCAKey},
	SharedKeys: []spec.Key{tenantKey, environmentKey, serverKey, source.IssuerCAKey}}

func open(in source.Input) (source.Identity, error) {
	s, err := resolve(in)
	if err != nil {
		return source.Identity{}, err
	}
	in.Env = s.env
	var m method
	switch s.login {
	case spn:
		m, err = s.servicePrincipal(in)
	case workloadIdentity:
		m, err = s.workloadIdentity()
	case azurePipelines:
		m, err = s.pipeline()
	case managedIdentity:
		m, err = s.managedIdentity()
	case azureCLI:
		m = s.azureCLI()
	case deviceCode:
		m = s.deviceCode(in)
	}
	if err != nil {
		return source.Identity{}, err
	}
	label := strings.TrimSpace("Entra " + s.login + " " + cmp.Or(s.client, s.resourceID))
	key := cachekey.New("aks", s.login, s.tenant, s.client, s.resourceID, s.subscription, s.server, s.authority, s.ca)
	return source.Identity{
		Source: m.source, SignIn: m.signIn, Minted: true, Label: label,
		Key: func() cachekey.Key { return key.With(m.key()) },
	}, nil
}

// A method is one value of login, ready to mint.
type method struct {
	source credential.Source
	// key covers what it proves itself with.
	key    func() cachekey.Key
	signIn *signin.Account
}
