package plugin

import (
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/redact"
)

const (
	keptLines   = 10
	maxLineSize = 500
)

// A transcript takes a plugin's stderr line by line, with secrets blanked out.
type transcript struct {
	secrets []string
	live    io.Writer
	inKey   bool
	partial []byte
	lines   []string
}

func (t *transcript) Write(p []byte) (int, error) {
	for piece := range bytes.Lines(p) {
		if len(t.partial) < maxOutput {
			t.partial = append(t.partial, piece...)
		}
		if bytes.HasSuffix(piece, []byte("\n")) {
			t.flush()
		}
	}
	return len(p), nil
}

func (t *transcript) flush() {
	line := strings.TrimSpace(string(t.partial))
	if t.partial = t.partial[:0]; line == "" {
		return
	}
	if t.inKey || strings.Contains(line, "PRIVATE KEY-----") {
		if t.inKey = !strings.Contains(line, "-----END"); t.inKey {
			return
		}
		line = "[redacted private key]"
	}
	// The line's own, as `sh -x` and `curl -v` print them, may be ones that we were never given.
	line = redact.Scrub(line, slices.Concat(t.secrets, redact.Line(line))...)
	slog.Debug("the plugin says", "line", line)
	if t.live != nil {
		fmt.Fprintln(t.live, diagnose.Printable(line))
	}
	t.lines = append(t.lines[max(0, len(t.lines)-keptLines+1):], fmt.Sprintf("\n| %.*s", maxLineSize, line))
}

// close returns the last lines, ready to follow an error message.
func (t *transcript) close() string {
	t.flush()
	return strings.Join(t.lines, "")
}
