package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/kubemint/kubemint/internal/base/fsutil"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/cluster/access"
	"github.com/kubemint/kubemint/internal/serve/endpoint"
)

func newProxy() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "proxy [flags]",
		Short: "Serve the cluster on loopback, with a token that never expires",
		Long: `Starts an endpoint, which is a proxy on 127.0.0.1 that signs each request with a
current credential and retries it through a transient fault. It prints the path of a
kubeconfig for the endpoint, serves until it is interrupted, and then removes
that file. The kubeconfig holds a host, a CA and a token, for clients that take
nothing else.`,
		Example: `  kubemint proxy --context prod --service-account ci/deployer
  kubemint run --proxy -- terraform apply    # the same, for one command`,
		Args: noArgs,
	}
	bindStack(cmd)
	flags := bindSpec(cmd, access.Schema.For(spec.WritingCommand))
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		r, err := typedRequest(cmd, flags, false)
		if err != nil {
			return err
		}
		tuneForEndpoint()
		ctx, stop := untilHangUp(cmd.Context())
		defer stop()
		a, err := access.Open(ctx, r)
		if err != nil {
			return err
		}
		var files fsutil.TempFiles
		defer files.Remove()
		served, path, err := endpoint.Serve(ctx, a, &files, nil)
		if err != nil {
			return err
		}
		defer served.Close()
		if _, err := fmt.Fprintln(cmd.OutOrStdout(), path); err != nil {
			return err
		}
		<-ctx.Done()
		return nil
	}
	return cmd
}
