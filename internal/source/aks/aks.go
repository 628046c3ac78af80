// Package aks is the source for Microsoft Entra tokens for AKS.
package aks

import (
	"cmp"
	"strings"

	"github.com/kubemint/kubemint/internal/cachekey"
	"github.com/kubemint/kubemint/internal/diagnose"
	"github.com/kubemint/kubemint/internal/environ"
	"github.com/kubemint/kubemint/internal/source"
	"github.com/kubemint/kubemint/internal/spec"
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
)

var (
	loginKey = spec.Key{Name: "login", Type: spec.Text, Check: spec.OneOf(spn, workloadIdentity, managedIdentity, azureCLI, deviceCode),
		Help: "How to sign in to Entra: `spn`, `workloadidentity`, `msi`, `azurecli` or `devicecode` (default with a secret or certificate: `spn`)"}
	tenantKey = spec.Key{Name: "tenant_id", Type: spec.Text, Check: spec.Matches(`[[:alnum:]][-.[:alnum:]]*`, "a tenant's ID or domain"),
		Help: "Entra tenant (default: the kubeconfig's, or ARM_TENANT_ID or AZURE_TENANT_ID)"}
	certificateKey = spec.Key{Name: "azure_certificate", Type: spec.Blob, Secret: true,
		Help: "The service principal's certificate with its key, as PEM or PKCS #12"}
	passwordKey    = spec.Key{Name: "azure_certificate_password", Type: spec.Text, Secret: true, Help: "Password of that PKCS #12 data"}
	environmentKey = spec.Key{Name: "azure_environment", Type: spec.Text, Check: func(v string) error { _, err := authorityOf(v); return err },
		Help: "Azure cloud: `public`, `usgovernment` or `china` (default: the kubeconfig's, else `public`)"}
	serverKey = spec.Key{Name: "server_id", Type: spec.Text, Check: spec.Matches(`[[:alnum:]][-.:/\w]*`, "an application's ID"),
		Help: "Application that the token is for (default: the kubeconfig's, else AKS's own)"}
)

// Kind registers the source.
var Kind = source.Kind{Name: "aks", Open: open, Keys: []spec.Key{loginKey, tenantKey, source.ClientIDKey, source.ClientSecretKey,
	certificateKey, passwordKey, environmentKey, serverKey, source.IssuerCAKey}}

// settings is a spec with the gaps filled from the kubeconfig and the variables.
type settings struct {
	login, tenant, client, server string
	environment, authority, ca    string
	vars                          environ.Family
}

func open(in source.Input) (source.Identity, error) {
	s, err := resolve(in)
	if err != nil {
		return source.Identity{}, err
	}
	id := source.Identity{Minted: true, Label: strings.TrimSpace("Entra " + s.login + " " + s.client)}
	var proof func() cachekey.Key
	if s.login == deviceCode {
		id.SignIn = s.account(in)
		id.Source, proof = id.SignIn, func() cachekey.Key { return cachekey.New(id.SignIn.Session()) }
	} else if id.Source, proof, err = s.unattended(in); err != nil {
		return source.Identity{}, err
	}
	id.ID = source.ID{Source: "aks", Issuer: s.authority + "/" + s.tenant, Account: s.client}
	id.Key = func() cachekey.Key {
		return cachekey.New("aks", s.login, s.tenant, s.client, s.server, s.authority, s.ca).With(proof())
	}
	return id, nil
}

func resolve(in source.Input) (s settings, err error) {
	given, vars := in.Spec, in.Env.Vars
	s = settings{login: given.Get(loginKey), ca: given.Get(source.IssuerCAKey)}
	proofs := given.Given(source.ClientSecretKey, certificateKey)
	if len(proofs) > 0 {
		s.login = cmp.Or(s.login, spn)
	}
	switch {
	case s.login == "":
		return s, given.Need("source aks", loginKey)
	case len(proofs) > 0 && s.login != spn:
		return s, diagnose.Usage("login %s does not take %s", s.login, proofs[0]).Fix(`Remove it, or set login = "spn".`)
	case len(proofs) > 1:
		return s, diagnose.Usage("%s and %s exclude each other", proofs[0], proofs[1]).Fix("Keep one of them.")
	case s.login == azureCLI && given.Has(source.ClientIDKey):
		return s, diagnose.Usage("login azurecli acts as whoever `az login` signed in, and does not take client_id").Fix("Remove it.")
	}
	kept, err := fromKubeconfig(in.User)
	if err != nil {
		return s, err
	}
	switch s.login {
	case deviceCode:
		// The variables name a service principal, and this is a person.
		s.client = cmp.Or(given.Get(source.ClientIDKey), kept.Get(source.ClientIDKey), publicClient)
	case azureCLI:
	default:
		if s.client, s.vars, err = environ.Choose(vars, source.ClientIDKey, given.Get(source.ClientIDKey), "CLIENT_ID", "ARM_", "AZURE_"); err != nil {
			return s, err
		}
	}
	known := kept.With(given)
	if s.tenant, _, err = environ.Choose(vars, tenantKey, known.Get(tenantKey), "TENANT_ID", "ARM_", "AZURE_"); err != nil {
		return s, err
	}
	s.server = cmp.Or(known.Get(serverKey), serverApp)
	s.environment = cmp.Or(known.Get(environmentKey), vars.Get("ARM_ENVIRONMENT"), vars.Get("AZURE_ENVIRONMENT"), "public")
	if s.authority, err = authorityOf(s.environment); err != nil {
		return s, diagnose.Usage("ARM_ENVIRONMENT or AZURE_ENVIRONMENT %w", err)
	}
	if host := vars.Get("AZURE_AUTHORITY_HOST"); host != "" && !given.Has(environmentKey) {
		if s.authority, err = (spec.Key{Type: spec.URL}).Parse(strings.TrimRight(host, "/")); err != nil {
			return s, diagnose.Usage("AZURE_AUTHORITY_HOST %w", err)
		}
	}
	switch {
	case s.login == managedIdentity || s.login == azureCLI:
	case s.tenant == "":
		return s, given.Need("login "+s.login, tenantKey)
	case s.client == "":
		return s, diagnose.Usage("login %s needs client_id", s.login).Fix("Set it, or ARM_CLIENT_ID or AZURE_CLIENT_ID.")
	}
	return s, nil
}

func (s settings) scope() string { return s.server + "/.default" }
