package main

import (
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/access"
	"github.com/kubemint/kubemint/internal/diagnose"
	"github.com/kubemint/kubemint/internal/digest"
	"github.com/kubemint/kubemint/internal/proc"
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
	flags := access.BindRecipe(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		place, err := access.Here()
		if err != nil {
			return err
		}
		r, err := flags.Request(cmd.Context(), place)
		if err == nil {
			err = serveCredential(cmd, r)
		}
		r.Env.Vars = place.Vars // even if the flags were bad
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
	r.Client, r.Stderr, r.Interactive = client, cmd.ErrOrStderr(), client.Interactive && attended()
	if info != "" {
		r.Caller = caller()
	}
	a, err := access.OpenIdentity(cmd.Context(), r)
	if err != nil {
		return err
	}
	c, err := a.Credential(cmd.Context())
	if err != nil {
		return err
	}
	reply, err := client.Reply(c)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s\n", reply)
	return err
}

// caller names the exec block that runs us. client-go runs each once, and again
// at the expiry or after a 401; but one process may have several.
func caller() string {
	parent, ok := proc.Find(os.Getppid())
	if !ok {
		return ""
	}
	return digest.Of(slices.Concat([]string{fmt.Sprint(parent)}, os.Args, os.Environ())...)
}
