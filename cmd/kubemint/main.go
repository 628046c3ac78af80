// Command kubemint gives Terraform, helm and kubectl cluster access that does
// not expire mid-run.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"k8s.io/klog/v2"

	"github.com/kubemint/kubemint/internal/diagnose"
)

// childStatus is a child's exit status, to be passed on without comment.
type childStatus int

func (s childStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

func main() { os.Exit(execute()) }

func execute() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	setUpLog()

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

func setUpLog() {
	// client-go's own lines could quote a kubeconfig.
	klog.SetSlogLogger(slog.New(slog.DiscardHandler))
	out := io.Discard
	if path := os.Getenv("KUBEMINT_LOG"); path != "" {
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
		if err != nil {
			fmt.Fprint(os.Stderr, diagnose.Report{Cause: "warning: KUBEMINT_LOG: " + err.Error()})
		} else {
			out = file
		}
	}
	slog.SetDefault(slog.New(slog.NewTextHandler(out, &slog.HandlerOptions{Level: slog.LevelDebug})).With("pid", os.Getpid()))
}
