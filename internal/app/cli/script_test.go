//go:build unix

package cli

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/kubemint/kubemint/internal/testutil"
)

func TestMain(m *testing.M) {
	main := func() { os.Exit(Main("1.2.3")) }
	testscript.Main(m, map[string]func(){"kubemint": main, "terraform-provider-kubemint": main})
}

// pluginScript prints its last argument's token, or else that of the account in ~/account. Each run adds its request to ~/mints.
const pluginScript = `#!/bin/sh
# As aws, it passes for the launcher of awscli.clidriver.
echo "$KUBERNETES_EXEC_INFO" >>"$HOME/mints"
for user; do :; done
printf '{"apiVersion": "client.authentication.k8s.io/v1beta1", "kind": "ExecCredential",
  "status": {"token": "token-of-%s", "expirationTimestamp": "%s"}}' "${user:-$(cat "$HOME/account")}" "$EXPIRY"
`

// apiServer knows the tokens of the form token-of-USER, and says who their users are.
func apiServer(w http.ResponseWriter, r *http.Request) {
	user, known := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer token-of-")
	if r.Header.Get("Impersonate-User") != "" {
		user = r.Header.Get("Impersonate-User")
	}
	w.Header().Set("Content-Type", "application/json")
	switch {
	case !known:
		w.WriteHeader(http.StatusUnauthorized)
	case user == "slow":
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	case r.URL.Path == "/api":
		fmt.Fprint(w, `{"kind": "APIVersions"}`)
	case r.URL.Path == "/api/v1/namespaces/kube-system":
		fmt.Fprint(w, `{"apiVersion": "v1", "kind": "Namespace", "metadata": {"uid": "the-only-cluster"}}`)
	case strings.HasSuffix(r.URL.Path, "/selfsubjectrulesreviews"):
		fmt.Fprint(w, `{"status": {"resourceRules": [{"resources": ["pods"]}]}}`)
	case strings.HasSuffix(r.URL.Path, "/selfsubjectreviews") && user != "old":
		groups, _ := json.Marshal(append(r.Header.Values("Impersonate-Group"), "system:authenticated"))
		fmt.Fprintf(w, `{"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview",
			"status": {"userInfo": {"username": %q, "groups": %s}}}`, user, groups)
	default:
		w.WriteHeader(http.StatusNotFound)
	}
}

// TestScripts runs testdata/script through the real entry point. UPDATE_SCRIPTS=1 rewrites the files that `cmp` compares with.
func TestScripts(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(apiServer))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	pair, err := testutil.NewCA()
	if err != nil {
		t.Fatal(err)
	}
	// Written before any script forks, since a file that a child holds open for writing cannot be run.
	bin := t.TempDir()
	for _, name := range []string{"aws", "doctl"} {
		if err := os.WriteFile(filepath.Join(bin, name), []byte(pluginScript), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata/script",
		RequireExplicitExec: true,
		UpdateScripts:       os.Getenv("UPDATE_SCRIPTS") != "",
		Cmds:                map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "expand": expand},
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars,
				"HOME="+env.WorkDir, "PATH="+bin+":"+env.Getenv("PATH"), "KUBEMINT_STORE=file", "KUBEMINT_CACHE_DIR="+env.WorkDir+"/cache",
				"GORACE=atexit_sleep_ms=0", "AWS_EC2_METADATA_DISABLED=true",
				"SERVER="+server.URL, "CA="+base64.StdEncoding.EncodeToString(ca),
				"CERTIFICATE="+base64.StdEncoding.EncodeToString([]byte(pair.Certificate)), "KEY="+base64.StdEncoding.EncodeToString([]byte(pair.Key)),
				"PLATFORM="+runtime.GOOS+"/"+runtime.GOARCH+" "+runtime.Version(),
				"EXPIRY="+time.Now().Add(84*time.Hour).UTC().Format(time.RFC3339), // "3 days", however slow the test
			)
			return nil
		},
	})
}

// exits runs a command that must end with a status: exits STATUS COMMAND [ARG...]
func exits(ts *testscript.TestScript, _ bool, args []string) {
	err := ts.Exec(args[1], args[2:]...)
	exit, ok := errors.AsType[*exec.ExitError](err)
	if !ok || strconv.Itoa(exit.ExitCode()) != args[0] {
		ts.Fatalf("got %v, want exit status %s", err, args[0])
	}
}

// expand replaces the variables in files: expand FILE...
func expand(ts *testscript.TestScript, _ bool, args []string) {
	for _, name := range args {
		ts.Check(os.WriteFile(ts.MkAbs(name), []byte(os.Expand(ts.ReadFile(name), ts.Getenv)), 0o600))
	}
}
