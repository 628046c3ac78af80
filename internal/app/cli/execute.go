// Package cli is kubemint's commands. It alone touches the process: its signals, streams and settings.
package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/kubemint/kubemint/internal/base/diagnose"
)

// childStatus is an exit status that needs no comment: a child's, or that of a report.
type childStatus int

func (s childStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// Main runs the command in os.Args, and returns its exit status.
func Main(version string) int {
	ctx, _ := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM) // stopping it would only delay the exit
	cmd, err := NewRoot(version, os.Args[1:]).ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	status, ok := errors.AsType[childStatus](err)
	if ok {
		return int(status)
	}
	report := wording(cmd).Explain(err)
	if ctx.Err() != nil && !errors.Is(err, diagnose.ErrInterrupted) {
		report = diagnose.Report{Cause: "interrupted"}
	}
	slog.Debug("failed", "cause", report.Cause)
	fmt.Fprint(os.Stderr, report)
	return report.ExitCode()
}
