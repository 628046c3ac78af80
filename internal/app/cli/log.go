package cli

import (
	"flag"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strconv"

	"k8s.io/klog/v2"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/redact"
)

// At this level client-go logs each request's URL and status. Above it come headers and bodies.
const clientGoLevel = 6

func setUpLog(verbose bool) {
	if verbose {
		SetUpLog(os.Stderr)
		return
	}
	SetUpLog()
}

// SetUpLog sends debug lines, client-go's too, to KUBEMINT_LOG and to outs.
func SetUpLog(outs ...io.Writer) {
	path := os.Getenv("KUBEMINT_LOG")
	if path != "" {
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
		if err != nil {
			fmt.Fprint(os.Stderr, diagnose.Report{Cause: "warning: KUBEMINT_LOG: " + err.Error()})
		} else {
			outs = append(outs, file)
		}
	}
	logger := slog.New(slog.DiscardHandler)
	if len(outs) > 0 {
		options := &slog.HandlerOptions{Level: slog.Level(-clientGoLevel), ReplaceAttr: scrub}
		logger = slog.New(slog.NewTextHandler(io.MultiWriter(outs...), options)).With("pid", os.Getpid())
		levels := flag.NewFlagSet("klog", flag.ContinueOnError)
		klog.InitFlags(levels)
		_ = levels.Set("v", strconv.Itoa(clientGoLevel))
	}
	slog.SetDefault(logger)
	klog.SetSlogLogger(logger)
}

// scrub is the last guard, for lines that libraries write.
func scrub(_ []string, a slog.Attr) slog.Attr {
	kind := a.Value.Kind()
	if kind == slog.KindString || kind == slog.KindAny {
		a.Value = slog.StringValue(redact.Scrub(a.Value.String()))
	}
	return a
}
