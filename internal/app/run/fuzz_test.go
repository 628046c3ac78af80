package run

import (
	"strings"
	"testing"

	"github.com/kubemint/kubemint/internal/base/diagnose"
)

func FuzzParseForwards(f *testing.F) {
	for _, seed := range []string{"svc/db:5432", "DB=pod/a:1:http", "=:", "a:b:c:d", ":80"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		forwards, err := ParseForwards([]string{value})
		if err != nil && diagnose.Explain(err).ExitCode() != 2 || err == nil && strings.ContainsAny(forwards[0].variable, "= \x00") {
			t.Errorf("got %v, %v", forwards, err)
		}
	})
}
