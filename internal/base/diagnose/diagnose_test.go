package diagnose_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/kubemint/kubemint/internal/base/diagnose"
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

func TestJoinedErrorsKeepTheirRemediesAndClasses(t *testing.T) {
	err := diagnose.Failure("both: %w", errors.Join(diagnose.Usage("a").Fix("Mend a."), diagnose.SignIn("b").Fix("Mend b."))).
		Fix("Then again.")
	if report := diagnose.Explain(err); report.Remedy != "Mend a.\nMend b.\nThen again." || report.ExitCode() != 3 ||
		!errors.Is(err, diagnose.ErrUsage) {
		t.Errorf("got %+v", report)
	}
}
