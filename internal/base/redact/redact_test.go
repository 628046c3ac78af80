package redact_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kubemint/kubemint/internal/base/redact"
	"github.com/kubemint/kubemint/internal/testutil"
)

func TestSecretsAreFoundInsideArguments(t *testing.T) {
	for _, args := range [][]string{
		{"-d", "grant_type=client_credentials&client_secret=SECRET"}, {"https://id.example.com/token?a=b&api_key=SECRET"},
		{"-u", "me:SECRET"}, {"-ume:SECRET"}, {"-sSu", "me:SECRET"}, {"--user=me:SECRET"}, {"--proxy-user", "me:SECRET"},
		{"--param=client_secret=SECRET"}, {"--set", "a=b,password=SECRET"}, {"-d", `{"a": "b", "password": "SECRET"}`},
		{"-c", `curl -u 'me:SECRET' https://id.example.com`},
	} {
		if !slices.Contains(redact.Args(args), "SECRET") {
			t.Errorf("%q: found only %q", args, redact.Args(args))
		}
	}
	for _, args := range [][]string{
		{"eks", "get-token", "--role-arn", "arn:aws:iam::1:role/a"}, {"--user", "system:serviceaccount:a:b"}, {"--token-file=/a", "a=b&c=d"},
	} {
		if found := redact.Args(args); len(found) > 0 {
			t.Errorf("%q: found %q", args, found)
		}
	}
	if !redact.Variable("BODY", "a=b&client_secret=SECRET") || redact.Variable("REGION", "eu-west-1") {
		t.Error("a variable is misjudged")
	}
}

// Released paths and ports derive from this.
func TestTheGuessOfFormat1StaysAsItIs(t *testing.T) {
	args := []string{"--password", "SECRET", "--api-key=KEY", "-u", "me:login", "a=b&client_secret=inside"}
	want := []string{"--password", "[redacted]", "--api-key=[redacted]", "-u", "me:login", "a=b&client_secret=inside"}
	if got := redact.MaskFormat1(args); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func manyPairs(n int) string {
	var line strings.Builder
	for i := range n {
		fmt.Fprintf(&line, "key%d=value-%[1]d ", i)
	}
	return line.String()
}

// Allocation stands in for time, which BenchmarkScrub shows.
func TestScrubbingIsLinear(t *testing.T) {
	allocated := func(n int) uint64 {
		line := manyPairs(n)
		return testutil.Allocated(func() {
			if strings.Contains(redact.Scrub(line, redact.Line(line)...), "value-") {
				t.Error("a value is left")
			}
		})
	}
	if few, many := allocated(200), allocated(2000); many > 20*few {
		t.Errorf("200 pairs take %d bytes, and 2,000 take %d", few, many)
	}
}

func BenchmarkScrub(b *testing.B) {
	line := manyPairs(32000)
	for b.Loop() {
		redact.Scrub(line, redact.Line(line)...)
	}
}
