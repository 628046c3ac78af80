package cli

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/proc"
	"github.com/kubemint/kubemint/internal/base/recipe"
	"github.com/kubemint/kubemint/internal/cluster/access"
)

func newCredential() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "credential [flags] [-- PLUGIN [ARG...]]",
		Short: "Act as an exec credential plugin",
		Long: `Prints an ExecCredential in the version that the client asks for. The spec comes
from the flags and KUBEMINT_SPEC. After --, any other plugin is wrapped: it runs
once for all clients, and again shortly before its credential expires.`,
		Example: `  kubemint credential -- aws eks get-token --cluster-name prod --output json
  kubemint credential --kubeconfig admin.yaml --service-account ci/deployer`,
	}
	cmd.Flags().SortFlags = false
	flags := recipe.Bind(cmd.Flags(), access.RecipeSchema)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		tuneForOneAnswer()
		env, err := environment()
		if err != nil {
			return err
		}
		var r access.Request
		parsed, err := flags.Recipe()
		if err == nil {
			r, err = access.FromRecipe(cmd.Context(), parsed, env)
		}
		if err == nil {
			err = serveCredential(cmd, r)
		}
		r.Env = env // even if the flags were bad
		return r.Record(cmd.Context(), err)
	}
	return cmd
}

func serveCredential(cmd *cobra.Command, r access.Request) error {
	info := r.Env.Vars.Get("KUBERNETES_EXEC_INFO")
	client, err := credential.ParseRequest(info)
	if err != nil {
		return diagnose.Usage("%w", err).Fix("Set the exec block's api_version to %s.", credential.V1)
	}
	r.Client, r.Stderr, r.Interactive = client, cmd.ErrOrStderr(), client.Interactive && interactive()
	if info != "" {
		r.Caller = proc.Caller(os.Args, r.Env.Vars)
	}
	a, err := access.OpenIdentity(cmd.Context(), r)
	if err != nil {
		return err
	}
	c, err := a.Credential(cmd.Context())
	if err != nil {
		return err
	}
	keepRelay(cmd.Context(), a)
	reply, err := client.Reply(c)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s\n", reply)
	return err
}
