package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/store"
	"github.com/kubemint/kubemint/internal/cluster/access"
)

func newLogin() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "login [flags]",
		Short: "Sign in through a browser or with a device code",
		Long: `Signs you in and keeps the refresh token, so that Terraform and other clients get
credentials without a prompt. A command that needs a sign-in exits 3 and prints
the login command to run. Without flags, the current kubeconfig context is used.`,
		Example: `  kubemint login --issuer https://id.example.com --client-id kubernetes --grant browser
  kubemint login --login devicecode --tenant-id example.onmicrosoft.com`,
		Args: noArgs,
	}
	request := bindLogin(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		r, err := request()
		if err != nil {
			return err
		}
		a, err := openIdentity(cmd, r)
		if err != nil {
			return err
		}
		c, prompted, err := a.Login(cmd.Context())
		if err != nil {
			return err
		}
		text := "No sign-in is needed for " + a.Label() + "."
		if prompted {
			text = "Signed in: " + a.Label() + "."
		}
		if !c.Expiry.IsZero() {
			text += " The current credential ends at " + c.Expiry.Format(time.RFC3339) + "."
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), diagnose.Printable(text))
		return err
	}
	return cmd
}

func newLogout() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "logout [flags]",
		Short: "Remove sign-ins, inline secrets and cached credentials",
		Long: `Without flags, removes all that is stored. With a spec, it keeps other specs'
sign-ins and inline secrets. The issuer is not told, so tokens that were handed
out stay valid until they expire.`,
		Example: `  kubemint logout
  kubemint logout --issuer https://id.example.com --client-id kubernetes --grant browser`,
		Args: noArgs,
	}
	request := bindLogin(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		r, err := request()
		if err != nil {
			return err
		}
		if len(r.Spec) == 0 {
			return clearStore(cmd, store.Credentials, store.Secrets, store.SignIns)
		}
		a, err := openIdentity(cmd, r)
		if err != nil {
			return err
		}
		removed, err := a.Logout(cmd.Context())
		return reportRemoved(cmd, removed, err)
	}
	return cmd
}

// bindLogin takes the flags of the command that kubemint prints. That command is
// whole, so KUBEMINT_SPEC does not add to it.
func bindLogin(cmd *cobra.Command) func() (access.Request, error) {
	flags := bindSpec(cmd, access.RecipeSchema)
	secrets := cmd.Flags().String("secrets", "", "Name of stored inline secrets, as in the command that kubemint prints")
	return func() (access.Request, error) {
		env, err := environment()
		if err != nil {
			return access.Request{}, err
		}
		s, _ := flags.Spec() // requestIn reports the error
		if access.StandsAlone(s) {
			env.Vars = env.Vars.Without(environ.SpecVar)
		}
		r, err := requestIn(env, cmd, flags)
		if err != nil || *secrets == "" {
			return r, err
		}
		stored, err := access.LoadSecrets(cmd.Context(), *secrets, env)
		r.Spec = r.Spec.With(stored)
		return r, err
	}
}
