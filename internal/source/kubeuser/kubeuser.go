// Package kubeuser is the source for the user of a kubeconfig's context.
package kubeuser

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/diagnose"
	"github.com/kubemint/kubemint/internal/environ"
	"github.com/kubemint/kubemint/internal/fsutil"
	"github.com/kubemint/kubemint/internal/source"
	"github.com/kubemint/kubemint/internal/source/plugin"
	"github.com/kubemint/kubemint/internal/source/static"
	"github.com/kubemint/kubemint/internal/text"
)

// Kind registers the source. It is the default when a kubeconfig is given.
var Kind = source.Kind{Name: "kubeconfig", Open: open}

func open(in source.Input) (source.Identity, error) {
	user := in.User
	if user == nil {
		return source.Identity{}, diagnose.Usage("source is kubeconfig, but neither kubeconfig nor config_path is set")
	}
	if err := unsupported(user); err != nil {
		return source.Identity{}, err
	}
	if command, ok := Plugin(in); ok {
		return plugin.Open(command, in)
	}
	c, err := Fixed(user)
	if err != nil {
		return source.Identity{}, environ.FileError("the kubeconfig's user", err)
	}
	if err := c.Validate(); err != nil {
		return source.Identity{}, diagnose.Usage("the kubeconfig's user: %w", err).
			Fix("Choose another config_context, or name an identity with token or command.")
	}
	return static.Identity(c, "the kubeconfig's user", user.TokenFile != ""), nil
}

// unsupported refuses what an exec credential cannot carry. Leaving such a
// setting out would act as someone else.
func unsupported(user *api.AuthInfo) error {
	switch {
	case user.Impersonate != "" || user.ImpersonateUID != "" || len(user.ImpersonateGroups)+len(user.ImpersonateUserExtra) > 0:
		return diagnose.Usage("the kubeconfig's user impersonates another (`as`), which a credential cannot carry").
			Fix("Use a context without it, and narrow with service_account.")
	case user.AuthProvider != nil:
		return diagnose.Usage("the kubeconfig's user has an auth-provider, which kubemint does not run").
			Fix("Name an identity: `login` for AKS, source gke or oidc, or the provider's exec plugin.")
	case user.Username != "" || user.Password != "":
		return diagnose.Usage("the kubeconfig's user has a username and password, which a credential cannot carry").
			Fix("Use a token or a client certificate.")
	}
	return nil
}

// Fixed returns the token and certificate that a user holds or names.
func Fixed(user *api.AuthInfo) (c credential.Credential, err error) {
	c = credential.Credential{Token: user.Token, Certificate: string(user.ClientCertificateData), Key: string(user.ClientKeyData)}
	if user.TokenFile != "" {
		c.Token = "" // the file is the fresher of the two
	}
	for _, field := range []struct {
		value *string
		path  string
	}{{&c.Token, user.TokenFile}, {&c.Certificate, user.ClientCertificate}, {&c.Key, user.ClientKey}} {
		if *field.value != "" || field.path == "" {
			continue
		}
		if *field.value, err = fsutil.ReadText(field.path); err != nil {
			return c, err
		}
		if strings.TrimSpace(*field.value) == "" {
			return c, fmt.Errorf("%s is empty", field.path)
		}
	}
	c.Token, c.Certificate, c.Key = strings.TrimSpace(c.Token), text.PEM(c.Certificate), text.PEM(c.Key)
	return c, nil
}

// Plugin returns the user's exec plugin, if that is what gives its credentials.
// As in kubectl, a token or certificate comes before the plugin.
func Plugin(in source.Input) (plugin.Command, bool) {
	if in.User == nil || in.User.Exec == nil || Static(in.User) != "" || unsupported(in.User) != nil {
		return plugin.Command{}, false
	}
	exec := in.User.Exec
	c := plugin.Command{
		Name:        exec.Command,
		Args:        exec.Args,
		Env:         map[string]string{},
		APIVersion:  exec.APIVersion,
		NoPrompts:   exec.InteractiveMode == api.NeverExecInteractiveMode,
		HideCluster: !exec.ProvideClusterInfo,
		Strict:      in.Strict,
		InstallHint: exec.InstallHint,
	}
	if slices.Contains(exec.Args, "--server-id") {
		c.InstallHint = "kubemint can sign in to Entra without it: set `login` to spn, workloadidentity, msi, azurecli or devicecode."
	}
	for _, v := range exec.Env {
		c.Env[v.Name] = v.Value
	}
	return c, true
}
