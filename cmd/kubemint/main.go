// Command kubemint gives Terraform, helm and kubectl cluster access that does
// not expire mid-run.
package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/kubemint/kubemint/internal/diagnose"
)

// childStatus is an exit status that needs no comment: a child's, or that of a report.
type childStatus int

func (s childStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

func main() { os.Exit(execute()) }

func execute() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	err := newRoot().ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	if status, ok := errors.AsType[childStatus](err); ok {
		return int(status)
	}
	report := diagnose.Explain(err)
	if ctx.Err() != nil {
		report = diagnose.Report{Cause: "interrupted"}
	}
	slog.Debug("failed", "cause", report.Cause)
	fmt.Fprint(os.Stderr, report)
	return report.ExitCode()
}
