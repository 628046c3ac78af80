package cli

import (
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/kubemint/kubemint/internal/app/terraform"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/cluster/access"
	"github.com/kubemint/kubemint/internal/serve/tunnel"
	"github.com/kubemint/kubemint/tfexternal"
)

func newExternal() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "external",
		Short: "Answer a Terraform query with cluster access",
		Long: `Reads a spec as JSON on stdin, waits until the cluster accepts the credential,
writes a kubeconfig under .terraform, and prints the cluster's address with an
exec block. The result holds no secret. "kubemint help keys" lists the keys.`,
		Example: `  echo '{"config_path": "~/.kube/config", "config_context": "dev"}' | kubemint external`,
		Args:    noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return answer(cmd, access.Schema, func(ctx context.Context, r access.Request) (terraform.Result, error) {
				result, _, err := terraform.Read(ctx, r)
				return result, err
			})
		},
	}
	cmd.AddCommand(newExternalTunnel())
	return cmd
}

// answer serves one query made of the keys in schema.
func answer(cmd *cobra.Command, schema spec.Schema, read func(context.Context, access.Request) (terraform.Result, error)) error {
	if term.IsTerminal(int(os.Stdin.Fd())) {
		return diagnose.Usage("%s reads a JSON query on stdin", cmd.CommandPath()).Fix("%s", seeHelp(cmd))
	}
	handle := func(ctx context.Context, query map[string]string) (map[string]string, error) {
		env, err := environment()
		if err != nil {
			return nil, err
		}
		if query[tunnel.TargetKey.Name] != "" && cmd.Name() != "tunnel" {
			return nil, diagnose.Usage("target is a key of tunnels").Fix("Run `kubemint external tunnel`.")
		}
		s, err := terraform.WithReadKeys(schema).Parse(query)
		if err != nil {
			return nil, err
		}
		r := access.Request{Spec: s, Env: env, Client: anyone}
		result, err := read(ctx, r)
		return result.Map(), r.Record(ctx, err)
	}
	err := tfexternal.Serve(cmd.Context(), cmd.InOrStdin(), cmd.OutOrStdout(), handle)
	if errors.Is(err, tfexternal.ErrQuery) {
		return diagnose.Usage("%w", err).Fix(`Send one object on stdin, such as {"config_path": "kubeconfig.yaml"}.`)
	}
	return err
}
