package cli

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/kubemint/kubemint/internal/base/proc"
	"github.com/kubemint/kubemint/internal/cluster/access"
	"github.com/kubemint/kubemint/internal/serve/relay"
)

func newTunnelRelay() *cobra.Command {
	return &cobra.Command{
		Use: relay.Subcommand, Hidden: true, Args: noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			surviveBrokenPipes()
			tuneForForwarding()
			return relay.Serve(cmd.Context(), cmd.InOrStdin(), cmd.OutOrStdout())
		},
	}
}

// keepRelay has a recipe's relay run for as long as its client does. A client runs
// its plugin before it dials, so a kubeconfig or a saved plan needs nothing started beforehand.
func keepRelay(ctx context.Context, a *access.Access) {
	r := a.Request()
	if r.RelayPort == 0 {
		return
	}
	owner, ok := proc.Terraform()
	if !ok {
		owner, _ = proc.Find(os.Getppid())
	}
	// Only a warning: another relay to this server may have the port, and the client checks the server's certificate.
	if _, err := relay.Start(ctx, a, owner, r.RelayPort); err != nil {
		r.Warn(err)
	}
}
