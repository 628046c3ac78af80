package testutil

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/kubemint/kubemint/internal/base/diagnose"
)

// Check ends the test if err is not nil.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Must wraps a call: Must(f())(t) returns f's value, and ends the test if f failed.
func Must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		Check(t, err)
		return value
	}
}

// Fails checks that err has this exit code, and that its cause or remedy holds each part.
func Fails(t testing.TB, err error, code int, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want one with %q", parts)
	}
	report := diagnose.Explain(err)
	for _, part := range parts {
		if !strings.Contains(report.String(), part) {
			t.Errorf("%q is missing from %s", part, report)
		}
	}
	if report.ExitCode() != code {
		t.Errorf("the exit code is %d, not %d: %s", report.ExitCode(), code, report)
	}
}

// WriteFile makes a file and its folders, and returns its path. It may be run if it is a script.
func WriteFile(t testing.TB, path, content string) string {
	t.Helper()
	// A child forked meanwhile would hold the file open, and then it cannot be run.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	Check(t, os.MkdirAll(filepath.Dir(path), 0o700))
	Check(t, os.WriteFile(path, []byte(content), 0o700))
	return path
}
