//go:build unix

package access_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/proc"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/cluster/access"
	"github.com/kubemint/kubemint/internal/testutil"
)

const (
	wrapped = `exec: {apiVersion: ` + credential.V1 + `, interactiveMode: Never, env: [{name: TEAM, value: a}],
		command: kubemint, args: [credential, --, ./plugin]}`
	reply = `printf '{"kind": "ExecCredential", "apiVersion": "` + credential.V1 + `",
		"status": {"token": "%s", "expirationTimestamp": "2999-01-01T00:00:00Z"}}' `
)

func newRequest(t *testing.T, script string) access.Request {
	home := t.TempDir()
	testutil.WriteFile(t, home+"/plugin", "#!/bin/sh\n"+script)
	vars := environ.Vars{"HOME=" + home, "PATH=" + os.Getenv("PATH"), environ.CacheDirVar + "=" + t.TempDir(), environ.StoreVar + "=file"}
	return access.Request{Env: environ.Environment{Dir: home, Vars: vars}, Client: credential.Request{APIVersion: credential.V1beta1}}
}

func token(t *testing.T, r access.Request, user string, more spec.Spec) (string, error) {
	r.Spec = more.With(spec.Spec{"kubeconfig": fmt.Sprintf(`{current-context: c, contexts: [{name: c, context: {cluster: c, user: u}}],
		clusters: [{name: c, cluster: {server: "https://127.0.0.1:1"}}], users: [{name: u, user: {%s}}]}`, user)})
	a, err := access.Open(t.Context(), r)
	if err != nil {
		return "", err
	}
	c, err := a.SourceCredential(t.Context())
	return c.Token, err
}

func TestAWrappedPluginIsToldWhatKubectlTellsIt(t *testing.T) {
	r := newRequest(t, `echo "$KUBERNETES_EXEC_INFO" >told; `+reply+"run-$$")
	r.Env.Vars = append(r.Env.Vars, environ.RunVar+"="+proc.NewRun())
	ours := testutil.Must(token(t, r, wrapped, spec.Spec{}))(t)
	told := string(testutil.Must(os.ReadFile(r.Env.Abs("told")))(t))
	if strings.Contains(told, "server") || strings.Contains(told, "v1beta1") {
		t.Errorf("it was told %s", told)
	}
	// As kubectl runs it.
	r.Spec, r.Env.Vars = spec.Spec{"command": "./plugin"}, append(r.Env.Vars, "TEAM=a")
	c, err := testutil.Must(access.OpenIdentity(t.Context(), r))(t).Credential(t.Context())
	if c.Token != ours {
		t.Errorf("kubectl gets %q, %v, and not %q", c.Token, err, ours)
	}
}

func TestCacheFilesReachAWrappedPlugin(t *testing.T) {
	r := newRequest(t, reply+`"$(cat account)-$TEAM"`)
	for _, want := range []string{"alice-a", "bob-a", "bob-b"} {
		account, team, _ := strings.Cut(want, "-")
		testutil.WriteFile(t, r.Env.Abs("account"), account)
		got, err := token(t, r, strings.Replace(wrapped, "value: a", "value: "+team, 1), spec.Spec{"cache_files": `["account"]`})
		if got != want {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
}

func TestExecTimeoutReachesAWrappedPlugin(t *testing.T) {
	_, err := token(t, newRequest(t, "exec sleep 10"), wrapped, spec.Spec{"exec_timeout": "1s"})
	testutil.Fails(t, err, 1, "did not finish in 1s")
}

func TestReplacingAUserThatImpersonatesIsRefusedUntilAKeyChooses(t *testing.T) {
	const user = "token: admin, as: viewer"
	r, s := newRequest(t, ""), spec.Spec{"token": "other"}
	_, err := token(t, r, user, s)
	testutil.Fails(t, err, 2, `impersonates "viewer"`, "ignore_as")
	for _, choice := range []spec.Spec{{"as": "viewer"}, {"ignore_as": "true"}} {
		testutil.Must(token(t, r, user, s.With(choice)))(t)
	}
}
