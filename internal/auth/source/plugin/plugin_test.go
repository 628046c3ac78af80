//go:build unix

package plugin

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/auth/cachekey"
	"github.com/kubemint/kubemint/internal/auth/source"
	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/testutil"
)

const reply = `printf '{"kind": "ExecCredential", "apiVersion": "` + credential.V1 + `", "status": {"token": "%s"}}' `

func openScript(t *testing.T, script string, s spec.Spec, server string) source.Identity {
	env := environ.Environment{Dir: t.TempDir(), Vars: environ.Vars{"PATH=" + os.Getenv("PATH"), environ.SpecVar + "=SECRET"}}
	in := source.Input{Spec: s, Env: env, Cluster: credential.Cluster{Server: server}}
	return testutil.Must(Open(Command{Name: "sh", Args: []string{"-c", script}}, in))(t)
}

func TestReplies(t *testing.T) {
	for script, want := range map[string]string{
		reply + `"token$KUBEMINT_SPEC"`: "token",
		`printf 'kind: ExecCredential\napiVersion: ` + credential.V1 +
			`\nstatus:\n  token: yaml\n  expirationTimestamp: 2999-01-01T00:00:00Z\n'`: "yaml",
		`case $KUBERNETES_EXEC_INFO in *v1beta1*) echo unsupported version >&2; exit 1;; esac; ` + reply + "second": "second",
	} {
		if c, err := openScript(t, script, nil, "").Source.Credential(t.Context()); c.Token != want {
			t.Errorf("%s: got %q, %v", script, c.Token, err)
		}
	}
}

// The broker shares an issuer's failure with the callers that wait.
func TestFailuresNameTheCauseAndAreTheIssuers(t *testing.T) {
	for script, want := range map[string]string{
		"head -c 1048577 /dev/zero; yes":     "it printed more than 1 MiB",
		"echo log in first >&2; exit 7":      "exit status 7\n  | log in first",
		"echo SECRET":                        "gave no credential",
		"exec sleep 60":                      "it did not finish in 1s, which is exec_timeout",
		"echo password=SECRET-SECRET >&2; :": "| password=[redacted]",
	} {
		_, err := openScript(t, script, spec.Spec{TimeoutKey.Name: "1s"}, "").Source.Credential(t.Context())
		testutil.Fails(t, err, 1, want)
		if !errors.Is(err, diagnose.ErrIssuer) || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%s: %v", script, err)
		}
	}
}

func TestTheClusterIsPartOfTheKey(t *testing.T) {
	s := spec.Spec{cachekey.EnvKey.Name: `["ACCOUNT"]`} // so that the folder is not
	key := func(server string) string { return openScript(t, "true", s, server).Key().String() }
	if first := key("https://a"); first != key("https://a") || first == key("https://b") {
		t.Error("the key does not follow the cluster alone")
	}
}

func TestTranscriptBlanksSecretsSplitAcrossWrites(t *testing.T) {
	var live strings.Builder
	tr := &transcript{secrets: []string{"hunter2", "hunter2-long", "on"}, live: &live}
	for _, piece := range []string{"key hunt", "er2-long is wrong\n\x1b[2J\n", `{"access_token": "abc"} eyJhbGc.eyJzdWI.c2ln`} {
		_, _ = tr.Write([]byte(piece))
	}
	tr.close()
	if want := "key [redacted] is wrong\n\\x1b[2J\n{[redacted]} [redacted]\n"; live.String() != want {
		t.Errorf("got %q", live.String())
	}
}
