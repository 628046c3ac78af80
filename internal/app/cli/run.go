package cli

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/kubemint/kubemint/internal/app/run"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/serve/tunnel"
)

const allContextsHelp = "Give the kubeconfig every context of yours, each with its own identity"

func newRun() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run [flags] -- COMMAND [ARG...]",
		Short: "Run a command with cluster access, then clean up",
		Long: `Runs COMMAND with KUBECONFIG and KUBE_CONFIG_PATH pointing at a temporary kubeconfig, and with
KUBEMINT_CONTEXT set to its context's name. It exits with COMMAND's status.

--forward takes [VAR=]TARGET:[LOCAL_PORT:]PORT, and sets VAR to the tunnel's address and VAR_PORT
to its port. Without a name, VAR is KUBEMINT_FORWARD_1, KUBEMINT_FORWARD_2 and so on.

Terraform does not read data sources again when it applies a saved plan. --plan puts back what
kubemint's made. If no cluster is named, it leaves COMMAND's environment as it is.`,
		Example: `  kubemint run --context prod -- helmfile sync
  kubemint run -n db --forward svc/postgres:15432:5432 -- psql -h 127.0.0.1 -p 15432
  kubemint run --plan prod.tfplan -- terraform apply prod.tfplan`,
	}
	o := run.Options{Signals: childSignals, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}
	cmd.Flags().SetInterspersed(false)
	cmd.Flags().StringVar(&o.Plan, "plan", "", "Restore what the data sources of this saved plan `file` made")
	cmd.Flags().BoolVar(&o.Proxy, "proxy", false, "Send the command's requests through an endpoint, which retries transient failures")
	cmd.Flags().BoolVar(&o.AllContexts, "all-contexts", false, allContextsHelp)
	forwards := cmd.Flags().StringArray("forward", nil, "Open this `tunnel` first; may be repeated")
	bindStack(cmd)
	flags := bindSpec(cmd, tunnel.Schema.For(spec.RunCommand))
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		switch {
		case len(args) == 0:
			return diagnose.Usage("run needs a command").Fix("Put it after --, as in `kubemint run -- kubectl get pods`.")
		case o.Plan == "" && cmd.Flags().Changed("plan"):
			return diagnose.Usage("--plan is empty").Fix("Give the file that `terraform plan -out` wrote.")
		case o.Proxy && o.AllContexts:
			return diagnose.Usage("--proxy and --all-contexts exclude each other, since an endpoint serves one cluster").Fix("Keep one of them.")
		}
		o.Command = args
		o.Forwards, err = run.ParseForwards(*forwards)
		if err != nil {
			return err
		}
		onlyPlan := o.Plan != "" && len(o.Forwards) == 0 && !o.Proxy && !o.AllContexts
		o.Request, err = typedRequest(cmd, flags, onlyPlan)
		if err != nil {
			return err
		}
		if o.Proxy {
			tuneForEndpoint()
		}
		status, err := run.Run(cmd.Context(), o)
		if err == nil && status != 0 {
			return childStatus(status)
		}
		return err
	}
	return cmd
}
