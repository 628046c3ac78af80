//go:build unix

// Package e2e tests the built binary against a real control plane, with the
// real clients. `make test` installs them.
package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubemint/kubemint/e2e/lab"
	"github.com/kubemint/kubemint/e2e/provider"
)

var (
	repo    string // the checkout
	scratch string // holds the built programs and the race detector's reports
	shared  *lab.Cluster
	// sharedIssuer is the OIDC issuer that the shared cluster trusts.
	sharedIssuer *provider.Provider
)

func TestMain(m *testing.M) {
	// Children inherit an ignored signal, as under nohup, but not a caught one.
	for _, s := range []os.Signal{syscall.SIGHUP, syscall.SIGINT} {
		if signal.Ignored(s) {
			signal.Notify(make(chan os.Signal, 1), s)
		}
	}
	code, err := runAll(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, "FAIL:", err)
		code = 1
	}
	os.Exit(code)
}

func runAll(m *testing.M) (code int, err error) {
	repo, err = filepath.Abs("..")
	if err != nil {
		return 0, err
	}
	if _, err := os.Stat(labPath("stamp")); err != nil {
		return 0, fmt.Errorf("the lab's programs are missing; run `make test`: %w", err)
	}
	scratch, err = os.MkdirTemp("", "kubemint-e2e-")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(scratch)
	flags := []string{"-o", filepath.Join(scratch, "bin") + "/", raceFlag()}
	for _, dir := range []string{"../cmd/kubemint", "cmd/lab"} {
		if out, err := exec.Command("go", append([]string{"build", "-C", dir}, flags...)...).CombinedOutput(); err != nil {
			return 0, fmt.Errorf("%w\n%s", err, out)
		}
	}
	if err := os.Setenv("PATH", strings.Join([]string{filepath.Join(scratch, "bin"), labPath("bin"), os.Getenv("PATH")}, ":")); err != nil {
		return 0, err
	}
	defer func() {
		for _, started := range []*lab.Cluster{shared, second} {
			if started != nil {
				started.Stop()
			}
		}
	}()
	code = m.Run()
	// A background process has nobody to fail.
	if reports, _ := filepath.Glob(filepath.Join(scratch, "race.*")); len(reports) > 0 {
		report, _ := os.ReadFile(reports[0])
		return 0, fmt.Errorf("a program under test had a data race:\n%s", report)
	}
	return code, nil
}

// raceFlag builds a program with the race detector if the tests have it.
func raceFlag() string {
	info, _ := debug.ReadBuildInfo()
	return fmt.Sprint("-race=", slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}))
}

func labPath(name string) string { return filepath.Join(repo, ".lab", "test", name) }

func kubemintPath() string { return filepath.Join(scratch, "bin", "kubemint") }

var startShared = sync.OnceValue(func() (err error) {
	shared, err = lab.New(filepath.Join(scratch, "cluster"))
	if err != nil {
		return err
	}
	certificate, err := shared.Admin.TLS()
	if err != nil {
		return err
	}
	sharedIssuer = provider.Start(certificate, time.Hour)
	config := filepath.Join(scratch, "authentication.json")
	shared.Flags, shared.Recognise = []string{"--authentication-config=" + config}, eksUser
	return errors.Join(os.WriteFile(config, fmt.Appendf(nil,
		`{"apiVersion": "apiserver.config.k8s.io/v1", "kind": "AuthenticationConfiguration", "jwt": [{
		"issuer": {"url": %q, "certificateAuthority": %q, "audiences": [%q, %q, %q], "audienceMatchPolicy": "MatchAny"},
		"claimMappings": {"username": {"claim": "sub", "prefix": ""}}}]}`,
		sharedIssuer.URL, shared.CA.Certificate, provider.Public, provider.Confidential, provider.Robot), 0o600),
		shared.Start(context.Background()))
})

// A cluster is a lab cluster as one test sees it, with a namespace of its own.
type cluster struct {
	*lab.Cluster
	t         testing.TB
	namespace string
}

var serial atomic.Int64

func unique(prefix string) string { return fmt.Sprint(prefix, "-", serial.Add(1)) }

func sharedCluster(t testing.TB) cluster {
	t.Helper()
	check(t, startShared())
	return cluster{Cluster: shared, t: t}.withNamespace()
}

// ownCluster returns a cluster that has not started, for a test that needs to disturb one.
func ownCluster(t testing.TB) cluster {
	c := must(lab.New(t.TempDir()))(t)
	t.Cleanup(c.Stop)
	return cluster{Cluster: c, t: t, namespace: "default"}
}

func (c cluster) withNamespace() cluster {
	c.namespace = unique("test")
	c.do(http.MethodPost, "/api/v1/namespaces", `{"metadata": {"name": %q}}`, c.namespace)
	return c
}

// do makes a request as the administrator. NS in the path is the test's namespace.
func (c cluster) do(method, path, format string, args ...any) string {
	c.t.Helper()
	path = strings.Replace(path, "NS", "namespaces/"+c.namespace, 1)
	return string(must(c.Do(context.Background(), method, path, fmt.Sprintf(format, args...)))(c.t))
}

func (c cluster) token(user string) string { return must(lab.Sign(c.Secret, user, time.Hour))(c.t) }

func (c cluster) kubeconfig(user *api.AuthInfo) string { return must(c.Kubeconfig(user))(c.t) }

// query returns a query for c with the given keys and values added.
func (c cluster) query(pairs ...string) query {
	return query{"host": c.Host(), "cluster_ca_certificate": c.CA.Certificate}.with(pairs...)
}

// writers returns the users who have changed something in the test's namespace.
func (c cluster) writers() []string {
	var users []string
	for _, r := range must(c.Audit())(c.t) {
		if r.Verb == "create" && strings.Contains(r.RequestURI, "/namespaces/"+c.namespace+"/") {
			users = append(users, r.User.Username)
		}
	}
	slices.Sort(users)
	return slices.Compact(users)
}
