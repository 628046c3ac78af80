package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubemint/kubemint/internal/app/terraform"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/proc"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/cluster/access"
	"github.com/kubemint/kubemint/internal/serve/daemon"
	"github.com/kubemint/kubemint/internal/serve/portforward/pods"
	"github.com/kubemint/kubemint/internal/serve/tunnel"
)

func newExternalTunnel() *cobra.Command {
	return &cobra.Command{
		Use:   "tunnel",
		Short: "Answer a Terraform query with a background port-forward",
		Long: `Does what "external" does, and adds a local port that leads to a ready pod of the
target. The tunnel ends with the last Terraform process that asked for it.`,
		Example: `  echo '{"config_path": "admin.yaml", "target": "svc/postgres", "port": 5432}' |
    kubemint external tunnel`,
		Args: noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return answer(cmd, tunnel.Schema, readTunnel)
		},
	}
}

func readTunnel(ctx context.Context, r access.Request) (terraform.Result, error) {
	// First, while the provider that links us to Terraform is sure to be there.
	owner, _ := proc.Terraform()
	since := time.Now()
	if err := tunnel.Check(r.Spec); err != nil {
		return terraform.Result{}, err
	}
	result, a, err := terraform.Read(ctx, r)
	if err != nil || a == nil {
		return result, err
	}
	t, err := tunnel.New(a)
	if err != nil {
		return result, err
	}
	lease, err := t.Start(ctx, owner, since)
	if err != nil {
		return result, err
	}
	result.Tunnel, err = netip.ParseAddrPort(lease.Status.Address)
	return result, err
}

func newTunnel() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "tunnel [flags] TARGET [LOCAL_PORT:]PORT",
		Short: "Forward a local port to a service, pod, deployment or stateful set",
		Long: `Prints the local address once a ready pod can be reached, and forwards until it is
interrupted. The port stays the same while pods are replaced, credentials expire
and the API server restarts.`,
		Example: `  kubemint tunnel -n db svc/postgres 5432
  kubemint tunnel --context prod deploy/vault 8200:http`,
	}
	bindStack(cmd)
	flags := bindSpec(cmd, tunnel.Schema.For(spec.TunnelCommand))
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) != 2 {
			return diagnose.Usage("tunnel needs a target and a port, or the command list or stop").
				Fix("For example: kubemint tunnel svc/postgres 5432")
		}
		where, err := tunnel.ParseForward(args[0] + ":" + args[1])
		if err != nil {
			return err
		}
		r, err := typedRequest(cmd, flags, false)
		if err != nil {
			return err
		}
		if where.Has(tunnel.LocalPortKey) && r.Spec.Has(tunnel.LocalPortKey) {
			return diagnose.Usage("both --local-port and LOCAL_PORT: name the local port").Fix("Keep one of them.")
		}
		r.Spec = r.Spec.With(where)
		t, err := tunnel.Open(cmd.Context(), r)
		if err != nil {
			return err
		}
		tuneForForwarding()
		return t.Foreground(cmd.Context(), cmd.OutOrStdout(), cmd.ErrOrStderr())
	}
	cmd.AddCommand(newTunnelList(), newTunnelStop(), newTunnelServe(), newTunnelRelay())
	return cmd
}

func newTunnelServe() *cobra.Command {
	return &cobra.Command{
		Use: "serve", Hidden: true, Args: noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			surviveBrokenPipes()
			tuneForForwarding()
			return tunnel.Serve(cmd.Context(), cmd.InOrStdin(), cmd.OutOrStdout())
		},
	}
}

// surviveBrokenPipes keeps a write to a pipe whose reader has gone from ending the process.
// signal.Ignore would pass that on to the programs that it starts.
func surviveBrokenPipes() { signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) }

func newTunnelList() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List your running tunnels", Example: "  kubemint tunnel list --json", Args: noArgs}
	asJSON := cmd.Flags().Bool("json", false, "Print JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		running, err := listTunnels(cmd.Context())
		if err != nil && len(running) == 0 {
			return err
		}
		if *asJSON {
			return errors.Join(json.NewEncoder(cmd.OutOrStdout()).Encode(running), err)
		}
		var rows [][]string
		for _, t := range running {
			rows = append(rows, []string{t.Address, t.Namespace, t.Target + ":" + t.Port, t.Host,
				strconv.Itoa(t.PID), strconv.Itoa(t.Connections), strings.Join(strings.Fields(t.LastError), " ")})
		}
		const columns = "ADDRESS NAMESPACE TARGET CLUSTER PID CONNECTIONS LAST-ERROR"
		return errors.Join(printTable(cmd, "No tunnel is running.", columns, rows), err)
	}
	return cmd
}

func newTunnelStop() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "stop (LOCAL_PORT | ADDRESS | TARGET)... | --all",
		Short: "Stop tunnels, whoever is using them",
		Example: `  kubemint tunnel stop 25432
  kubemint tunnel stop --all`,
	}
	all := cmd.Flags().Bool("all", false, "Stop every tunnel")
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		if *all == (len(names) > 0) {
			return diagnose.Usage("say which tunnels to stop: by local port, address or target, or --all").
				Fix("`kubemint tunnel list` shows them.")
		}
		running, unanswered := listTunnels(cmd.Context())
		for _, name := range names {
			if !slices.ContainsFunc(running, func(t daemon.Running) bool { return isCalled(t, name) }) {
				return errors.Join(diagnose.Failure("no tunnel matches %q; `kubemint tunnel list` shows them", name), unanswered)
			}
		}
		for _, t := range running {
			if *all || slices.ContainsFunc(names, func(name string) bool { return isCalled(t, name) }) {
				if err := t.Stop(cmd.Context()); err != nil {
					return err
				}
				fmt.Fprintln(cmd.OutOrStdout(), diagnose.Printable("Stopped "+t.Address+" to "+t.Target))
			}
		}
		return unanswered
	}
	return cmd
}

func isCalled(t daemon.Running, name string) bool {
	target, err := pods.ParseTarget(name)
	return name == t.Address || name == strconv.Itoa(t.LocalPort) || err == nil && target.String() == t.Target
}

func listTunnels(ctx context.Context) ([]daemon.Running, error) {
	env, err := environment()
	if err != nil {
		return nil, err
	}
	return daemon.List(ctx, env)
}
