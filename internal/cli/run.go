package cli

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/kubemint/kubemint/internal/diagnose"
	"github.com/kubemint/kubemint/internal/run"
	"github.com/kubemint/kubemint/internal/spec"
	"github.com/kubemint/kubemint/internal/tunnel"
)

func newRun() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run [flags] -- COMMAND [ARG...]",
		Short: "Run a command with cluster access, then clean up",
		Long: `Runs COMMAND with KUBECONFIG and KUBE_CONFIG_PATH pointing at a temporary
kubeconfig, and exits with its status.

With --proxy that kubeconfig leads to an endpoint, as in "kubemint proxy", so no
request fails because a credential ended.

--forward sets VAR to the tunnel's address and VAR_PORT to its port. Without a
name, VAR is KUBEMINT_FORWARD_1, KUBEMINT_FORWARD_2 and so on.

Terraform does not read data sources again when it applies a saved plan. --plan
puts back what the plan's kubemint data sources made, tunnels included. Without a
spec, it leaves the command's environment as it is.`,
		Example: `  kubemint run --context prod -- helmfile sync
  kubemint run -n db --forward svc/postgres:15432:5432 -- psql -h 127.0.0.1 -p 15432
  kubemint run --plan prod.tfplan -- terraform apply prod.tfplan`,
	}
	o := run.Options{Signals: childSignals, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}
	cmd.Flags().SetInterspersed(false)
	cmd.Flags().StringVar(&o.Plan, "plan", "", "Restore what the data sources of this saved plan `file` made")
	cmd.Flags().BoolVar(&o.Proxy, "proxy", false, "Send the command's requests through an endpoint, which repeats one that was refused")
	forwards := cmd.Flags().StringArray("forward", nil, "Open a tunnel first: `[VAR=]TARGET:[LOCAL_PORT:]PORT`; may be repeated")
	flags := bindSpec(cmd, tunnel.Schema.Without(spec.NameKey.Name, tunnel.TargetKey.Name, tunnel.PortKey.Name, tunnel.LocalPortKey.Name, tunnel.IdleKey.Name))
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if o.Command = args; len(args) == 0 {
			return diagnose.Usage("run needs a command").Fix("Put it after --, as in `kubemint run -- kubectl get pods`.")
		}
		if o.Plan == "" && cmd.Flags().Changed("plan") {
			return diagnose.Usage("--plan is empty").Fix("Give the file that `terraform plan -out` wrote.")
		}
		if o.Forwards, err = run.ParseForwards(*forwards); err != nil {
			return err
		}
		if o.Request, err = typedRequest(cmd, flags, o.Plan != "" && len(o.Forwards) == 0 && !o.Proxy); err != nil {
			return err
		}
		status, err := run.Run(cmd.Context(), o)
		if err == nil && status != 0 {
			return childStatus(status)
		}
		return err
	}
	return cmd
}
