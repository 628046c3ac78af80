package aks

import (
	"cmp"
	"io"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubemint/kubemint/internal/auth/source"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/spec"
)

// kubelogin is what an AKS kubeconfig's user says, in kubelogin's arguments or in the older auth-provider.
type kubelogin struct {
	login, tenant, server, environment, authority string
	client, resourceID, subscription              string
	vars                                          environ.Vars
}

// fromKubeconfig returns those of the user's settings that hold for login.
func fromKubeconfig(user *api.AuthInfo, login string) (k kubelogin, err error) {
	switch {
	case user != nil && user.Exec != nil && slices.Contains(user.Exec.Args, "get-token"):
		k, err = parseKubelogin(user.Exec)
	case user != nil && user.AuthProvider != nil && user.AuthProvider.Name == "azure":
		config := user.AuthProvider.Config
		k = kubelogin{tenant: config["tenant-id"], server: config["apiserver-id"], environment: config["environment"],
			client: config["client-id"]}
	}
	if err != nil {
		return k, err
	}
	if k.login != login {
		// They choose among another login's accounts. Azure's own kubeconfig names the client that people sign in with.
		k.resourceID, k.subscription = "", ""
		k.vars = slices.DeleteFunc(k.vars, func(entry string) bool { return !strings.HasPrefix(entry, configDirVar+"=") })
		if login != deviceCode {
			k.client = ""
		}
	}
	subscription := spec.Key{Type: spec.Text, Check: spec.Matches(`\w[-. \w]*`, "a subscription's ID or name")}
	return k, cmp.Or(
		parse(&k.tenant, "--tenant-id", tenantKey), parse(&k.server, "--server-id", serverKey),
		parse(&k.environment, "--environment", environmentKey), parse(&k.authority, "--authority-host", spec.Key{Type: spec.URL}),
		parse(&k.client, "--client-id", source.ClientIDKey), parse(&k.subscription, "--subscription", subscription),
		parse(&k.resourceID, "--identity-resource-id", spec.Key{Type: spec.Text}))
}

func parse(value *string, flag string, key spec.Key) (err error) {
	*value, err = key.Parse(*value)
	if err != nil {
		return diagnose.Usage("the kubeconfig's %s %w", flag, err)
	}
	return nil
}

func parseKubelogin(exec *api.ExecConfig) (k kubelogin, err error) {
	flags := pflag.NewFlagSet("kubelogin", pflag.ContinueOnError)
	flags.ParseErrorsAllowlist.UnknownFlags = true
	flags.SetOutput(io.Discard)
	flags.StringVarP(&k.login, "login", "l", deviceCode, "")
	flags.StringVarP(&k.tenant, "tenant-id", "t", "", "")
	flags.StringVarP(&k.environment, "environment", "e", "", "")
	flags.StringVarP(&k.subscription, "subscription", "s", "", "")
	flags.StringVar(&k.server, "server-id", "", "")
	flags.StringVar(&k.authority, "authority-host", "", "")
	flags.StringVar(&k.client, "client-id", "", "")
	flags.StringVar(&k.resourceID, "identity-resource-id", "", "")
	pop := flags.Bool("pop-enabled", false, "")
	legacy := flags.Bool("legacy", false, "")
	const remedy = "Leave login out, so that kubelogin itself runs."
	switch {
	case flags.Parse(exec.Args) != nil:
		return k, diagnose.Usage("the kubeconfig's arguments for kubelogin cannot be read").Fix(remedy)
	case *pop:
		return k, diagnose.Usage("source aks cannot make the tokens that the kubeconfig's --pop-enabled asks for").Fix(remedy)
	case *legacy:
		return k, diagnose.Usage("source aks cannot make the tokens that the kubeconfig's --legacy asks for").Fix(remedy)
	}
	for _, variable := range exec.Env {
		k.vars = append(k.vars, variable.Name+"="+variable.Value)
	}
	// As in kubelogin, the block's variables beat its arguments.
	k.login = cmp.Or(k.vars.Get("AAD_LOGIN_METHOD"), k.login)
	if k.login != deviceCode {
		k.client = cmp.Or(k.vars.Get("AZURE_CLIENT_ID"), k.vars.Get("AAD_SERVICE_PRINCIPAL_CLIENT_ID"), k.client)
	}
	k.authority = cmp.Or(k.vars.Get(authorityVar), k.authority)
	return k, nil
}
