package main

import (
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/kubemint/kubemint/internal/access"
	"github.com/kubemint/kubemint/internal/diagnose"
	"github.com/kubemint/kubemint/internal/spec"
	"github.com/kubemint/kubemint/internal/tunnel"
	"github.com/kubemint/kubemint/tfexternal"
)

func newExternal() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "external",
		Short: "Answer a Terraform query with cluster access",
		Long: `Reads a spec as JSON on stdin, waits until the cluster accepts the credential,
writes a kubeconfig under .terraform, and prints the cluster's address with an
exec recipe. The result holds no secret. "kubemint help keys" lists the keys.`,
		Example: `  echo '{"config_path": "~/.kube/config", "config_context": "dev"}' | kubemint external`,
		Args:    noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return answer(cmd, access.Schema, func(ctx context.Context, r access.Request) (map[string]string, error) {
				a, err := access.Open(ctx, r)
				if err != nil {
					return nil, err
				}
				return a.External(ctx)
			})
		},
	}
	cmd.AddCommand(newExternalTunnel())
	return cmd
}

// answer serves one query made of the keys in table.
func answer(cmd *cobra.Command, table spec.Schema, handle func(context.Context, access.Request) (map[string]string, error)) error {
	if term.IsTerminal(int(os.Stdin.Fd())) {
		return diagnose.Usage("%s reads a JSON query on stdin", cmd.CommandPath()).Fix("%s", seeHelp(cmd))
	}
	err := tfexternal.Serve(cmd.Context(), cmd.InOrStdin(), cmd.OutOrStdout(), func(ctx context.Context, query map[string]string) (_ map[string]string, err error) {
		r := access.Request{Client: anyone}
		if r.Env, err = access.Here(); err != nil {
			return nil, err
		}
		if query[tunnel.TargetKey.Name] != "" && cmd.Name() != "tunnel" {
			return nil, diagnose.Usage("target is a key of tunnels").Fix("Run `kubemint external tunnel`.")
		}
		if r.Spec, err = table.Parse(query); err != nil {
			return nil, err
		}
		result, err := handle(ctx, r)
		return result, r.Record(ctx, err)
	})
	if errors.Is(err, tfexternal.ErrQuery) {
		return diagnose.Usage("%w", err).Fix(`Send one object on stdin, such as {"config_path": "kubeconfig.yaml"}.`)
	}
	return err
}
