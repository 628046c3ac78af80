package inspect

import (
	"path/filepath"
	"strings"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/auth/source/kubeuser"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/kubeconfig"
)

// fromKubeconfig never runs the plugin: the text may be a stranger's.
func fromKubeconfig(input, dir, context string) (Report, error) {
	c, err := kubeconfig.Parse(input, dir, context)
	if err != nil {
		return Report{}, diagnose.Usage("the input looks like a kubeconfig: %w", err)
	}
	user := &c.User
	fixed, unread := kubeuser.Fixed(user)
	if provider := user.AuthProvider; provider != nil && fixed.Token == "" {
		fixed = credential.Credential{Token: provider.Config["id-token"]}
	}
	report := Describe(inputKubeconfig, fixed)
	report.Context, report.Server = c.Name, withoutLogin(c.Cluster.Server)
	switch {
	case unread != nil:
		report.Notes = append(report.Notes, "A file that the user names cannot be read on this machine.")
	case len(report.Credentials) > 0:
	case user.Exec != nil:
		// Its arguments, and any words after its name, may be secret.
		name, _, _ := strings.Cut(filepath.Base(user.Exec.Command), " ")
		report.Notes = append(report.Notes, "The user gets credentials from the plugin "+name+", which was not run. "+
			"To run it, use `kubemint inspect --kubeconfig FILE`.")
	default:
		report.Notes = append(report.Notes, "The user has no token, certificate or plugin.")
	}
	report.AddImpersonation(user.Impersonate)
	report.AddFault(kubeuser.Validate(user))
	return report, nil
}

func withoutLogin(server string) string {
	if at := strings.LastIndexByte(server, '@'); at >= 0 {
		return server[at+1:]
	}
	return server
}
