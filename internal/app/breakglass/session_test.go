//go:build unix

package breakglass

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/kubemint/kubemint/internal/app/breakglass/stack"
	"github.com/kubemint/kubemint/internal/app/breakglass/tfstate"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/cluster/access"
	"github.com/kubemint/kubemint/internal/testutil/kubetest"
)

const (
	stacksPath  = "/apis/infra.contrib.fluxcd.io/v1alpha2/namespaces/ns/terraforms"
	secretsPath = "/api/v1/namespaces/ns/secrets"
)

// A fixture is a stack in a mock cluster, and a machine whose terraform is a script of version 1.15.5.
type fixture struct {
	kubetest.Objects
	t       *testing.T
	suffix  string
	options Options
	stderr  strings.Builder
	// intercept may answer a request itself, and then returns true.
	intercept atomic.Pointer[func(http.ResponseWriter, *http.Request) bool]
}

func (f *fixture) check(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func newFixture(t *testing.T, suffix, runnerVersion string) *fixture {
	f := &fixture{t: t, suffix: suffix}
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		intercept := f.intercept.Load()
		if intercept == nil || !(*intercept)(w, req) {
			f.ServeHTTP(w, req)
		}
	}))
	t.Cleanup(server.Close)
	f.Put(stacksPath, `{"metadata": {"name": "app", "uid": "1"},
		"spec": {"vars": [{"name": "size", "value": 3}], "backendConfig": {"secretSuffix": %q}}}`, suffix)
	f.putState(fmt.Sprintf(`"terraform_version": %q`, runnerVersion))

	dir := t.TempDir()
	const engine = "#!/bin/sh\necho '{\"terraform_version\": \"1.15.5\", \"lineage\": \"x\"}'\n"
	f.check(os.WriteFile(filepath.Join(dir, "terraform"), []byte(engine), 0o700))
	keys, err := access.Schema.Parse(map[string]string{"host": server.URL, "insecure": "true", "token": "t", "namespace": "ns", "wait": "0"})
	f.check(err)
	env := environ.Environment{Dir: dir, Vars: environ.Vars{
		"PATH=" + dir, environ.CacheDirVar + "=" + filepath.Join(dir, "cache"), environ.StoreVar + "=file",
	}}
	f.options = Options{
		Request: access.Request{Spec: keys, Env: env, Stderr: &f.stderr},
		Name:    "app", Command: []string{"/bin/sh", "-c", "exit 7"}, SourceDir: t.TempDir(), NoWait: true,
		Signals: func() (<-chan os.Signal, func()) { return nil, func() {} },
	}
	return f
}

func (f *fixture) putState(fields string) {
	data, _ := json.Marshal(tfstate.Compress([]byte(`{"lineage": "x", ` + fields + `}`)))
	f.Put(secretsPath, `{"metadata": {"name": "tfstate-default-%s", "labels": {"tfstate": "true", "tfstateSecretSuffix": %[1]q,
		"tfstateWorkspace": "default", "app.kubernetes.io/managed-by": "terraform"}}, "data": {"tfstate": %s}}`, f.suffix, data)
}

// whenUnlocked calls act when the session first frees the state's lock, just before its command runs.
func (f *fixture) whenUnlocked(act func()) {
	f.intercept.Store(new(func(_ http.ResponseWriter, req *http.Request) bool {
		if req.Method == http.MethodPut && strings.Contains(req.URL.Path, "/leases/") {
			f.intercept.Store(nil)
			act()
		}
		return false
	}))
}

func (f *fixture) run() error {
	status, err := Run(f.t.Context(), f.options)
	if err == nil && status != 7 {
		f.t.Errorf("the status is %d, and the command's was 7", status)
	}
	return err
}

// expect checks that the error or the messages hold text, and how the object stands.
func (f *fixture) expect(err error, text string, suspended bool) {
	f.t.Helper()
	var object stack.Stack
	f.check(json.Unmarshal([]byte(f.Get(stacksPath+"/app")), &object))
	said := f.stderr.String() + cmp.Or(err, io.EOF).Error()
	_, leased := object.Metadata.Annotations[leaseAnnotation]
	if !strings.Contains(said, text) || object.Suspended() != suspended || leased != suspended {
		f.t.Errorf("want %q with suspended %t; got suspended %t, leased %t, and:\n%s", text, suspended, object.Suspended(), leased, said)
	}
	f.stderr.Reset()
}

func (f *fixture) firstBackup() string {
	paths, _ := filepath.Glob(filepath.Join(f.options.Request.Env.Dir, "cache", "backups", "*"))
	return paths[0]
}

func TestTheEngineIsCheckedBeforeSuspending(t *testing.T) {
	for _, c := range []struct {
		suffix, runner, want string
		opens                bool
	}{
		{"app", "1.15.0", "resumed", true},
		{"app", "1.5.7", "warning: terraform 1.5.7 wrote the state, and may not be able to read what terraform 1.15.5 writes", true},
		{"app", "1.3.9", "terraform 1.3.9 wrote the state, and cannot read one in which terraform 1.15.5", false},
		{"vpc-eu-west-1", "1.3.9", `terraform 1.15.5 refuses the backend's secret_suffix "vpc-eu-west-1"`, false},
		{"vpc-eu-west-1a", "1.15.5", "resumed", true},
	} {
		f := newFixture(t, c.suffix, c.runner)
		err := f.run()
		suspended := strings.Contains(f.stderr.String(), "suspended")
		if (err == nil) != c.opens || suspended != c.opens {
			t.Errorf("%+v: got %v, and suspended is %t", c, err, suspended)
		}
		f.expect(err, c.want, false)
	}
}

func TestAStateThatTheRunnerCannotReadIsNotResumed(t *testing.T) {
	f := newFixture(t, "app", "1.3.9")
	f.options.AllowNewerEngine = true
	f.whenUnlocked(func() { f.putState(`"terraform_version": "1.15.5", "check_results": [{"object_kind": "var"}]`) })
	const unreadable = "stays suspended: the runner cannot read the state"
	f.expect(f.run(), unreadable, true)
	f.expect(Resume(t.Context(), f.options), unreadable, true)
	f.expect(Restore(t.Context(), f.options, f.firstBackup()), "resumed", false)
}

func TestAStrayChunkIsNotResumedWithoutForce(t *testing.T) {
	f := newFixture(t, "app", "1.15.5")
	f.whenUnlocked(func() {
		f.Put(secretsPath, "%s", strings.Replace(f.Get(secretsPath+"/tfstate-default-app"), "default-app", "default-app-part-3", 1))
	})
	f.expect(f.run(), "tfstate-default-app-part-3", true)
	f.expect(Resume(t.Context(), f.options), "stays suspended", true)
	f.options.Force = true
	f.expect(Resume(t.Context(), f.options), "resumed", false)
}

func TestTfvarsOutlastsA429(t *testing.T) {
	f := newFixture(t, "app", "1.15.5")
	f.intercept.Store(new(func(w http.ResponseWriter, _ *http.Request) bool {
		f.intercept.Store(nil)
		w.WriteHeader(http.StatusTooManyRequests)
		return true
	}))
	got, err := Tfvars(t.Context(), f.options)
	if err != nil || string(got) != "{\n  \"size\": 3\n}\n" || f.intercept.Load() != nil {
		t.Errorf("got %q, %v", got, err)
	}
}
