package cli

import (
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubemint/kubemint/internal/app/breakglass"
	"github.com/kubemint/kubemint/internal/app/breakglass/tfstate"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/cluster/access"
)

func newBreakGlass() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "break-glass [flags] NAME [-- COMMAND [ARG...]]",
		Short: "Work by hand on a tofu-controller stack",
		Long: `Suspends the Terraform object NAME, waits for a run in flight, backs the state up,
and opens $SHELL or runs COMMAND in a copy of the stack, with its variables and its
live state. Afterwards it shows what changed, removes the copy, and puts suspend
back. It exits with COMMAND's status.

In the object's namespace it needs:
  terraforms   get, patch
  secrets      get, list, create, update, delete
  leases       get, create, update
  pods         get
  configmaps   get, for those that the object names
Without --source-dir it also needs get on the source, and a tunnel to source-controller.`,
		Example: `  kubemint break-glass network -n infra
  kubemint break-glass network -n infra -- tofu state rm aws_vpc.old
  kubemint break-glass network -n infra --resume`,
	}
	o := breakglass.Options{Signals: childSignals}
	set := cmd.Flags()
	set.StringVar(&o.Engine, "engine", "", "The `program` to use: terraform or tofu (default: the one that wrote the state)")
	bindSourceDir(cmd, &o)
	set.DurationVar(&o.RunTimeout, "run-timeout", 30*time.Minute, "How long to wait for a run in flight")
	set.BoolVar(&o.NoWait, "no-wait", false, "Do not wait for a run that you know is dead. Its lock stays")
	resume := set.Bool("resume", false, "Finish a session that was killed or cut off")
	backup := set.String("restore", "", "Put the state in this backup `file` back")
	set.BoolVar(&o.Force, "force", false,
		"Use an engine that is too new for the runner; resume or restore although the holder seems alive, or the state is in doubt")
	flags := bindSpec(cmd, access.Schema.For(spec.StackCommand))
	cmd.Args = cobra.ArbitraryArgs
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if dash := cmd.ArgsLenAtDash(); dash >= 0 {
			args, o.Command = args[:dash], args[dash:]
			if len(o.Command) == 0 {
				return diagnose.Usage("no command follows --").Fix("Give one, or leave -- out for a shell.")
			}
		}
		restore := *backup != ""
		switch {
		case o.Engine != "" && o.Engine != tfstate.Terraform && o.Engine != tfstate.Tofu:
			return diagnose.Usage("--engine must be terraform or tofu")
		case o.RunTimeout < 0:
			return diagnose.Usage("--run-timeout is negative")
		case *resume && restore, (*resume || restore) && len(o.Command) > 0:
			return diagnose.Usage("give only one of --resume, --restore and a command").Fix("--restore also does what --resume does.")
		}
		if err := stackRequest(cmd, flags, args, &o); err != nil {
			return err
		}
		// No signal that can be caught may end the process while the object is suspended.
		surviveBrokenPipes()
		ctx, stop := untilHangUp(cmd.Context())
		defer stop()
		ctx, stop = signal.NotifyContext(ctx, syscall.SIGQUIT)
		defer stop()
		status := 0
		switch {
		case *resume:
			err = breakglass.Resume(ctx, o)
		case restore:
			err = breakglass.Restore(ctx, o, *backup)
		default:
			o.AllowNewerEngine, o.Force = o.Force, false
			status, err = breakglass.Run(ctx, o)
		}
		// Printed here: after a signal Main says only "interrupted", but this may say what is left to do.
		if err != nil {
			report := wording(cmd).Explain(err)
			slog.Debug("failed", "cause", report.Cause)
			fmt.Fprint(cmd.ErrOrStderr(), report)
			status = report.ExitCode()
		}
		if status != 0 {
			return childStatus(status)
		}
		return nil
	}
	credential := newCredential()
	credential.Use, credential.Hidden = breakglass.CredentialCommand, true
	credential.PreRun = func(*cobra.Command, []string) { restoreOperatorVars() }
	cmd.AddCommand(credential)
	return cmd
}

func restoreOperatorVars() {
	for name, value := range breakglass.OperatorVars(os.Environ()) {
		if value == "" {
			_ = os.Unsetenv(name)
		} else {
			_ = os.Setenv(name, value)
		}
	}
}

func bindSourceDir(cmd *cobra.Command, o *breakglass.Options) {
	cmd.Flags().StringVar(&o.SourceDir, "source-dir", "", "Use the checkout in this `folder` in place of Flux's artifact")
}

// stackRequest fills in the object's name and the access to its cluster.
func stackRequest(cmd *cobra.Command, flags spec.Flags, args []string, o *breakglass.Options) (err error) {
	if len(args) != 1 {
		return diagnose.Usage("%s needs the name of one Terraform object", cmd.Name()).Fix("%s", seeHelp(cmd))
	}
	// A script's unset variable must not select another stack, or open a shell in place of a restore.
	empty := flags.Empty([]spec.Key{{Name: "namespace"}})
	for _, name := range []string{"source-dir", "engine", "restore", "output"} {
		flag := cmd.Flags().Lookup(name)
		if flag != nil && flag.Changed && flag.Value.String() == "" {
			empty = name
		}
	}
	if empty != "" {
		return diagnose.Usage("--%s is empty", empty).Fix("Give it a value, or leave it out.")
	}
	o.Name = args[0]
	o.Request, err = typedRequest(cmd, flags, false)
	return err
}
