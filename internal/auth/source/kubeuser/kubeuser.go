// Package kubeuser is the source for the user of a kubeconfig's context.
package kubeuser

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/auth/source"
	"github.com/kubemint/kubemint/internal/auth/source/builtin"
	"github.com/kubemint/kubemint/internal/auth/source/plugin"
	"github.com/kubemint/kubemint/internal/auth/source/static"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/fsutil"
	"github.com/kubemint/kubemint/internal/base/text"
)

// Kind registers the source. It is the default when a kubeconfig is given.
var Kind = source.Kind{Name: "kubeconfig", Open: open}

func open(in source.Input) (source.Identity, error) {
	user := in.User
	if user == nil {
		return source.Identity{}, diagnose.Usage("source is kubeconfig, but neither {kubeconfig} nor {config_path} is set")
	}
	if command, ok := Plugin(in); ok {
		return builtin.Open(command, in)
	}
	c, err := Fixed(user)
	if err != nil {
		return source.Identity{}, environ.FileError("the kubeconfig's user", err)
	}
	// As in kubectl, a token comes before the provider's, and a certificate goes with either.
	switch provider := user.AuthProvider; {
	case provider != nil && provider.Name != "oidc":
		return source.Identity{}, diagnose.Usage("the kubeconfig's user has the auth-provider %.30q, which kubectl no longer has either",
			provider.Name).
			Fix("Name an identity: {login} for AKS, source gke, or the provider's exec plugin.")
	case provider != nil && c.Token == "" && user.Username == "":
		return openOIDC(in, c), nil
	case c.Token+c.Certificate == "" && user.Username != "":
		return source.Identity{}, diagnose.Usage("the kubeconfig's user has only a username and password, which API servers no longer take").
			Fix("Use a token or a client certificate.")
	}
	if err := c.Validate(); err != nil {
		return source.Identity{}, diagnose.Usage("the kubeconfig's user: %w", err).
			Fix("Choose another {config_context}, or name an identity with {token} or {command}.")
	}
	return static.Identity(c, "the kubeconfig's user", user.TokenFile != ""), nil
}

// Fixed returns the token and certificate that a user holds or names.
func Fixed(user *api.AuthInfo) (credential.Credential, error) {
	// As in kubectl, the file is the fresher of the two, and the token stands in for one that cannot be read.
	token, err := dataOrFile(nil, user.TokenFile)
	if err != nil && user.Token == "" {
		return credential.Credential{}, err
	}
	c := credential.Credential{Token: strings.TrimSpace(cmp.Or(token, user.Token))}
	certificate, err := dataOrFile(user.ClientCertificateData, user.ClientCertificate)
	if err != nil || certificate == "" {
		return c, err // a key that is left over means nothing
	}
	key, err := dataOrFile(user.ClientKeyData, user.ClientKey)
	c.Certificate, c.Key = text.PEM(certificate), text.PEM(key)
	return c, err
}

func dataOrFile(data []byte, path string) (string, error) {
	if len(data) > 0 || path == "" {
		return string(data), nil
	}
	content, err := fsutil.ReadText(path)
	if err == nil && strings.TrimSpace(content) == "" {
		return "", fmt.Errorf("%s is empty", path)
	}
	return content, err
}

// Plugin returns the user's exec plugin, if that is what gives its credentials.
// As in kubectl, a token or certificate comes before the plugin.
func Plugin(in source.Input) (plugin.Command, bool) {
	if in.User == nil || in.User.Exec == nil || Static(in.User) != "" || in.User.AuthProvider != nil {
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
		c.InstallHint = "kubemint can sign in to Entra without it: " +
			"set `login` to spn, workloadidentity, azurepipelines, msi, azurecli or devicecode."
	}
	for _, v := range exec.Env {
		c.Env[v.Name] = v.Value
	}
	return c, true
}
