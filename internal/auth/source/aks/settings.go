package aks

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/kubemint/kubemint/internal/auth/source"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/fsutil"
	"github.com/kubemint/kubemint/internal/base/spec"
)

const authorityVar = "AZURE_AUTHORITY_HOST"

// settings is a spec with the gaps filled from the kubeconfig and the variables, in that order.
type settings struct {
	login, tenant, client, server string
	resourceID, subscription      string // other ways to choose a managed identity, and one of az's accounts
	environment, authority, ca    string
	env                           environ.Environment // with the kubeconfig's variables
	vars                          environ.Family      // those that go with client
}

func resolve(in source.Input) (settings, error) {
	given := in.Spec
	login, err := chooseLogin(given)
	if err != nil {
		return settings{}, err
	}
	kept, err := fromKubeconfig(in.User, login)
	if err != nil {
		return settings{}, err
	}
	s := settings{
		login: login, env: in.Env, subscription: kept.subscription, ca: given.Get(source.IssuerCAKey),
		server: cmp.Or(given.Get(serverKey), kept.server, serverApp),
	}
	s.env.Vars = slices.Concat(in.Env.Vars, kept.vars)
	if err := s.chooseClient(given, kept); err != nil {
		return s, err
	}
	s.tenant, _, err = environ.Choose(s.env.Vars, tenantKey, cmp.Or(given.Get(tenantKey), kept.tenant), "TENANT_ID", s.prefixes()...)
	if err != nil {
		return s, err
	}
	if err := s.chooseAuthority(given, kept); err != nil {
		return s, err
	}
	switch {
	case s.login == managedIdentity, s.login == azureCLI:
		return s, nil
	case s.tenant == "":
		return s, given.Need("{login} "+s.login, tenantKey)
	case s.client == "":
		return s, diagnose.Usage("{login} %s needs {client_id}", s.login).Fix("Set it, or ARM_CLIENT_ID or AZURE_CLIENT_ID.")
	}
	return s, nil
}

func chooseLogin(given spec.Spec) (string, error) {
	login := given.Get(loginKey)
	proofs := given.Given(source.ClientSecretKey, certificateKey)
	if len(proofs) > 0 {
		login = cmp.Or(login, spn)
	}
	switch {
	case login == "":
		return "", given.Need("source aks", loginKey)
	case len(proofs) > 0 && login != spn:
		return "", diagnose.Usage("{login} %s does not take %s", login, proofs[0]).Fix(`Remove it, or set login = "spn".`)
	case len(proofs) > 1:
		return "", diagnose.Usage("%s and %s exclude each other", proofs[0], proofs[1]).Fix("Keep one of them.")
	case login == azureCLI && given.Has(source.ClientIDKey):
		return "", diagnose.Usage("{login} azurecli acts as whoever `az login` signed in, and does not take {client_id}").Fix("Remove it.")
	}
	return login, nil
}

func (s settings) prefixes() []string {
	if s.login == azurePipelines {
		return []string{"ARM_", "AZURE_", "AZURESUBSCRIPTION_"} // the last is set by the pipeline's Azure tasks
	}
	return []string{"ARM_", "AZURE_"}
}

func (s *settings) chooseClient(given spec.Spec, kept kubelogin) error {
	named := cmp.Or(given.Get(source.ClientIDKey), kept.client)
	switch {
	case s.login == azureCLI:
		return nil
	case s.login == deviceCode:
		// The variables name a service principal, and this is a person.
		s.client = cmp.Or(named, publicClient)
		return nil
	case s.login == managedIdentity && named == "" && kept.resourceID != "":
		s.resourceID = kept.resourceID
		return nil
	}
	vars, err := withClientIDFile(s.env)
	if err != nil {
		return err
	}
	s.client, s.vars, err = environ.Choose(vars, source.ClientIDKey, named, "CLIENT_ID", s.prefixes()...)
	return err
}

// withClientIDFile returns env's variables, with ARM_CLIENT_ID read from its file as azurerm does.
func withClientIDFile(env environ.Environment) (environ.Vars, error) {
	const fileVar = "ARM_CLIENT_ID_FILE_PATH"
	if env.Vars.Get(fileVar) == "" {
		return env.Vars, nil
	}
	client, err := readFile(env, fileVar, env.Vars.Get(fileVar))
	if err != nil {
		return nil, err
	}
	plain := strings.TrimSpace(env.Vars.Get("ARM_CLIENT_ID"))
	if plain != "" && !strings.EqualFold(plain, client) {
		return nil, diagnose.Usage("ARM_CLIENT_ID and the file in %s differ", fileVar).Fix("Keep one of them.")
	}
	return append(slices.Clone(env.Vars), "ARM_CLIENT_ID="+client), nil
}

// readFile returns the one value in a file. The subject says what named it.
func readFile(env environ.Environment, subject, path string) (string, error) {
	text, err := fsutil.ReadText(env.Abs(path))
	if err != nil {
		return "", environ.FileError(subject, err)
	}
	text = strings.TrimSpace(text)
	if text == "" {
		return "", diagnose.Usage("%s: the file is empty", subject).Fix("Check what writes it.")
	}
	return text, nil
}

func (s *settings) chooseAuthority(given spec.Spec, kept kubelogin) (err error) {
	vars := s.env.Vars
	s.environment = cmp.Or(given.Get(environmentKey), kept.environment, vars.Get("ARM_ENVIRONMENT"), vars.Get("AZURE_ENVIRONMENT"), "public")
	s.authority, err = authorityOf(s.environment)
	if err != nil {
		return diagnose.Usage("ARM_ENVIRONMENT or AZURE_ENVIRONMENT %w", err)
	}
	if given.Has(environmentKey) {
		return nil
	}
	host, err := spec.Key{Type: spec.URL}.Parse(strings.TrimRight(vars.Get(authorityVar), "/"))
	if err != nil {
		return diagnose.Usage("%s %w", authorityVar, err)
	}
	s.authority = cmp.Or(host, s.authority)
	named := strings.TrimRight(kept.authority, "/")
	if s.login == deviceCode && named != "" && named != s.authority {
		// The login command that we print has no key to carry it in.
		return diagnose.Usage("{login} devicecode cannot keep the kubeconfig's --authority-host").Fix("Set %s to it.", authorityVar)
	}
	s.authority = cmp.Or(named, s.authority)
	return nil
}

// authorityOf takes a cloud's name as azurerm, kubelogin or az spell it.
func authorityOf(environment string) (string, error) {
	switch strings.TrimSuffix(strings.TrimPrefix(strings.ToLower(environment), "azure"), "cloud") {
	case "public", "global", "":
		return "https://login.microsoftonline.com", nil
	case "usgovernment", "usgovernmentl4", "usgovernmentl5", "dod":
		return "https://login.microsoftonline.us", nil
	case "china":
		return "https://login.chinacloudapi.cn", nil
	}
	return "", errors.New("must be public, usgovernment or china")
}

func checkEnvironment(v string) error {
	_, err := authorityOf(v)
	return err
}

func (s settings) scope() string { return s.server + "/.default" }
