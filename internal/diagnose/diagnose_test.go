package diagnose_test

import (
	"fmt"
	"testing"

	"github.com/kubemint/kubemint/internal/diagnose"
)

func TestReportGathersRemediesAndEscapesText(t *testing.T) {
	inner := diagnose.Usage("bad \x1b[2Jname\u202e").Fix("Inner.")
	report := diagnose.Explain(diagnose.Failure("outer: %w", fmt.Errorf("middle: %w", inner)).Fix("Outer."))
	const want = `kubemint: outer: middle: bad \x1b[2Jname\u202e` + "\n  Inner.\n  Outer.\n"
	if report.String() != want || report.ExitCode() != 2 {
		t.Errorf("exit code %d with:\n%s", report.ExitCode(), report)
	}
	if again := diagnose.Explain(report.Err()); again != report {
		t.Errorf("after a round trip: %+v", again)
	}
}
