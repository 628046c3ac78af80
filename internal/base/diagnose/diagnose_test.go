package diagnose_test

import (
	"errors"
	"fmt"
	"strings"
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

func TestEachFrontEndHasItsOwnNameForAKey(t *testing.T) {
	inner := diagnose.Usage("%s holds %s", diagnose.Key("config_path"), "{host} or host").Fix("Set {host}.").FixInTerraform("Or `after`.")
	err := diagnose.Failure("no {token}: %w", fmt.Errorf("host: %w", inner))
	flags := diagnose.Wording{AtTerminal: true, Key: func(name string) string { return "--" + name }}
	for got, want := range map[string]string{
		diagnose.Explain(err).Text(""):          "no token: host: config_path holds {host} or host\n  Set host. Or `after`.\n",
		flags.Explain(err).Text(""):             "no --token: host: --config_path holds {host} or host\n  Set --host.\n",
		strings.Join(diagnose.KeysOf(err), " "): "token config_path",
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
