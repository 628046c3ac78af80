package aks

import (
	"errors"
	"slices"
	"strings"

	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubemint/kubemint/internal/diagnose"
	"github.com/kubemint/kubemint/internal/source"
	"github.com/kubemint/kubemint/internal/spec"
)

// authorityOf takes a cloud's name as azurerm, kubelogin or az spell it.
func authorityOf(environment string) (string, error) {
	switch strings.TrimSuffix(strings.TrimPrefix(strings.ToLower(environment), "azure"), "cloud") {
	case "public", "":
		return "https://login.microsoftonline.com", nil
	case "usgovernment":
		return "https://login.microsoftonline.us", nil
	case "china":
		return "https://login.chinacloudapi.cn", nil
	}
	return "", errors.New("must be public, usgovernment or china")
}

// fromKubeconfig returns the keys that an AKS kubeconfig's user states, in
// kubelogin's arguments or in the older auth-provider.
func fromKubeconfig(user *api.AuthInfo) (spec.Spec, error) {
	kept := spec.Spec{}
	for _, setting := range []struct {
		key   spec.Key
		flags []string
		older string
	}{
		{tenantKey, []string{"--tenant-id", "-t"}, "tenant-id"},
		{serverKey, []string{"--server-id"}, "apiserver-id"},
		{environmentKey, []string{"--environment", "-e"}, "environment"},
		{source.ClientIDKey, []string{"--client-id"}, "client-id"},
	} {
		var value string
		switch {
		case user == nil:
		case user.Exec != nil && slices.Contains(user.Exec.Args, "get-token"):
			value = flagValue(user.Exec.Args, setting.flags)
		case user.AuthProvider != nil && user.AuthProvider.Name == "azure":
			value = user.AuthProvider.Config[setting.older]
		}
		value, err := setting.key.Parse(value)
		if err != nil {
			return nil, diagnose.Usage("the kubeconfig's %s %w", setting.flags[0], err)
		}
		kept[setting.key.Name] = value
	}
	return kept, nil
}

func flagValue(args, names []string) string {
	for i, arg := range args {
		switch name, value, joined := strings.Cut(arg, "="); {
		case !slices.Contains(names, name):
		case joined:
			return value
		case i+1 < len(args):
			return args[i+1]
		}
	}
	return ""
}
