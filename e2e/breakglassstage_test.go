//go:build unix

package e2e

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd/api"
)

// No controller runs in these tests. They make its objects, and seed the state
// with a real engine and the backend that the controller would write.

const (
	stacksPath  = "/apis/infra.contrib.fluxcd.io/v1alpha2/NS/terraforms"
	stackPath   = stacksPath + "/app"
	secretsPath = "/api/v1/NS/secrets"
	statePath   = secretsPath + "/tfstate-default-app"
	leasePath   = "/apis/coordination.k8s.io/v1/NS/leases/lock-tfstate-default-app"
	holdKey     = "kubemint.github.io/break-glass"

	twoResources = `resource "terraform_data" "a" { input = "first" }
resource "terraform_data" "b" { input = "second" }
`
)

var installFluxKinds = sync.OnceValue(func() error {
	text, err := os.ReadFile("testdata/breakglass/crd.json")
	for _, k := range [][]string{
		{"infra.contrib.fluxcd.io", "v1alpha2", "Terraform", "terraforms"},
		{"source.toolkit.fluxcd.io", "v1", "GitRepository", "gitrepositories"},
		{"source.toolkit.fluxcd.io", "v1beta2", "OCIRepository", "ocirepositories"},
	} {
		if err == nil {
			crd := strings.NewReplacer("GROUP", k[0], "VERSION", k[1], "KIND", k[2], "PLURAL", k[3]).Replace(string(text))
			_, err = shared.Do(context.Background(), http.MethodPost, "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", crd)
		}
	}
	return err
})

// A stage is a Terraform object named app, and an operator's machine whose
// folder "checkout" holds its source.
type stage struct {
	cluster
	m machine
}

func newStage(t testing.TB, spec string) stage {
	s := stage{cluster: sharedCluster(t)}
	check(t, installFluxKinds())
	for _, path := range []string{stacksPath, "/apis/source.toolkit.fluxcd.io/v1/gitrepositories",
		"/apis/source.toolkit.fluxcd.io/v1beta2/ocirepositories"} {
		eventually(t, "the kinds are served", func() bool { return s.has(path) })
	}
	s.addStack("app", spec)
	return s.as("admin-ada")
}

// seededStage has two resources in its state, and a source only in the checkout.
func seededStage(t testing.TB, engine string) stage {
	s := newStage(t, "{}")
	s.seed(engine, twoResources, `secret_suffix = "app"`)
	return s
}

func (s stage) addStack(name, spec string) {
	s.do(http.MethodPost, stacksPath, `{"apiVersion": "infra.contrib.fluxcd.io/v1alpha2", "kind": "Terraform", "metadata": {"name": %q},
		"spec": %s}`, name, spec)
}

// as moves to another machine, with a copy of the checkout.
func (s stage) as(user string) stage {
	m := newMachine(s.t)
	if from := s.m.path("checkout"); s.m.t != nil && exists(from) {
		check(s.t, os.CopyFS(m.path("checkout"), os.DirFS(from)))
	}
	s.m = m.with("KUBECONFIG=" + m.write("the operator's config", s.kubeconfig(&api.AuthInfo{Token: s.token(user)})))
	return s
}

func (s stage) with(env ...string) stage {
	s.m = s.m.with(env...)
	return s
}

// seed applies main as the runner would, and puts it in the checkout.
func (s stage) seed(engine, main, backend string, env ...string) {
	s.m.write("checkout/main.tf", main)
	s.runner(engine, main, fmt.Sprintf("backend \"kubernetes\" {\nnamespace = %q\n%s\n}", s.namespace, backend), env...).apply().ok()
}

func (s stage) runner(engine, main, backend string, env ...string) project {
	m := newMachine(s.t).with(env...)
	m.write("main.tf", main)
	m.write("backend_override.tf", "terraform {\n"+backend+"\n}\n")
	return project{machine: m.with("KUBE_CONFIG_PATH=" + m.write("config", s.kubeconfig(&api.AuthInfo{Token: s.token("admin-runner")}))),
		engine: engine}.init()
}

func tarGz(t testing.TB, files map[string]string) []byte {
	var data bytes.Buffer
	zipped := gzip.NewWriter(&data)
	archive := tar.NewWriter(zipped)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		check(t, archive.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(files[name]))}))
		must(io.WriteString(archive, files[name]))(t)
	}
	check(t, archive.Close())
	check(t, zipped.Close())
	return data.Bytes()
}

// publish serves files as source-controller would, from a namespace of its own,
// and returns that namespace. The source is named repo.
func (s stage) publish(version, kind string, files map[string]string) cluster {
	flux, archive := siteOn(s.withNamespace()), tarGz(s.t, files)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.URL.Path != "/repo/latest.tar.gz" {
			http.NotFound(w, req)
			return
		}
		_, _ = w.Write(archive)
	}))
	s.t.Cleanup(server.Close)
	flux.addService()
	flux.addPod("source", "app", "http", 9090)
	flux.node.Bind(flux.namespace+"/source", 9090, server.Listener.Addr().String())
	flux.setReady("source", true)
	path := "/apis/source.toolkit.fluxcd.io/" + version + "/NS/" + strings.ToLower(strings.TrimSuffix(kind, "y")) + "ies"
	flux.do(http.MethodPost, path, `{"apiVersion": "source.toolkit.fluxcd.io/%s", "kind": %q, "metadata": {"name": "repo"}}`, version, kind)
	flux.do(http.MethodPatch, path+"/repo/status", `{"status": {"artifact": {"revision": "main@sha1:new", "digest": "sha256:%x",
		"url": "http://app.%s.svc.cluster.local./repo/latest.tar.gz"}}}`, sha256.Sum256(archive), flux.namespace)
	s.setSpec(`{"sourceRef": {"kind": %q, "name": "repo", "namespace": %q}}`, kind, flux.namespace)
	return flux.cluster
}

func (s stage) setSpec(format string, args ...any) {
	s.do(http.MethodPatch, stackPath, `{"spec": `+format+`}`, args...)
}

func (s stage) setStatus(status string) {
	s.do(http.MethodPatch, stackPath+"/status", `{"status": %s}`, status)
}

func (s stage) addSecret(name, data string) {
	s.do(http.MethodPost, secretsPath, `{"metadata": {"name": %q}, "stringData": %s}`, name, data)
}

func (s stage) addConfigMap(name, fields string) {
	s.do(http.MethodPost, "/api/v1/NS/configmaps", `{"metadata": {"name": %q}, %s}`, name, fields)
}

// allow gives user rules of the form "GROUP RESOURCE VERB,VERB", and waits until they hold.
func (c cluster) allow(user string, rules ...string) {
	const rbac = "/apis/rbac.authorization.k8s.io/v1/NS/"
	var list, last []string
	for _, rule := range rules {
		last = strings.Split(rule, " ")
		list = append(list, fmt.Sprintf(`{"apiGroups": [%q], "resources": [%q], "verbs": ["%s"]}`, last[0], last[1],
			strings.ReplaceAll(last[2], ",", `", "`)))
	}
	name := unique("role")
	c.do(http.MethodPost, rbac+"roles", `{"metadata": {"name": %q}, "rules": [%s]}`, name, strings.Join(list, ","))
	c.do(http.MethodPost, rbac+"rolebindings", `{"metadata": {"name": %q}, "roleRef": {"kind": "Role", "name": %[1]q},
		"subjects": [{"kind": "User", "name": %q}]}`, name, user)
	verb, _, _ := strings.Cut(last[2], ",")
	eventually(c.t, "the role holds", func() bool {
		return decode[struct{ Status struct{ Allowed bool } }](c.t, c.do(http.MethodPost, "/apis/authorization.k8s.io/v1/subjectaccessreviews",
			`{"spec": {"user": %q, "resourceAttributes": {"namespace": %q, "group": %q, "resource": %q,
				"verb": %q}}}`, user, c.namespace, last[0], last[1], verb)).Status.Allowed
	})
}

func (s stage) has(path string) bool {
	_, err := s.Do(context.Background(), http.MethodGet, strings.Replace(path, "NS", "namespaces/"+s.namespace, 1), "")
	return err == nil
}

type stackObject struct {
	Metadata metav1.ObjectMeta
	Spec     struct{ Suspend *bool }
}

func (s stage) object() stackObject {
	return decode[stackObject](s.t, s.do(http.MethodGet, stackPath, ""))
}

// standing is spec.suspend as JSON, followed by " held" if someone holds the object.
func (s stage) standing() string {
	o, text := s.object(), "null"
	if o.Spec.Suspend != nil {
		text = fmt.Sprint(*o.Spec.Suspend)
	}
	if o.Metadata.Annotations[holdKey] != "" {
		text += " held"
	}
	return text
}

// expectLeft checks that a session has left nothing behind but backups.
func (s stage) expectLeft(suspend string) {
	s.t.Helper()
	equal(s.t, "the object", s.standing(), suspend)
	for _, path := range filesUnder(filepath.Join(s.m.cache(), "break-glass")) {
		equal(s.t, "a file left", filepath.Base(path), "lock")
	}
}

func (s stage) workFolders() []string {
	return must(filepath.Glob(filepath.Join(s.m.cache(), "break-glass", "*", "work")))(s.t)
}

func (s stage) lockHolder() string {
	return decode[struct {
		Spec struct{ HolderIdentity string }
	}](s.t, s.do(http.MethodGet, leasePath, "")).Spec.HolderIdentity
}

// setLock takes the lock as a runner would. An empty ID frees it.
func (s stage) setLock(id string) {
	holder, info := "null", "null"
	if id != "" {
		holder, info = fmt.Sprintf("%q", id), fmt.Sprintf("%q",
			`{"ID": "`+id+`", "Who": "runner@pod", "Operation": "OperationTypeApply", "Created": "2026-01-02T03:04:05Z"}`)
	}
	s.do(http.MethodPatch, leasePath, `{"metadata": {"annotations": {"app.terraform.io/lock-info": %s}}, "spec": {"holderIdentity": %s}}`,
		info, holder)
}

// stored returns the data of each state Secret.
func (s stage) stored() map[string]string {
	found := map[string]string{}
	for _, secret := range decode[struct {
		Items []struct {
			Metadata metav1.ObjectMeta
			Data     map[string][]byte
		}
	}](s.t, s.do(http.MethodGet, secretsPath, "")).Items {
		if data, ok := secret.Data["tfstate"]; ok {
			found[secret.Metadata.Name] = string(data)
		}
	}
	return found
}

func (s stage) expectStored(want map[string]string) {
	s.t.Helper()
	if got := s.stored(); !maps.Equal(got, want) {
		s.t.Errorf("the state in %q differs from that in %q", slices.Sorted(maps.Keys(got)), slices.Sorted(maps.Keys(want)))
	}
}

// resources returns the names in a state of one Secret.
func (s stage) resources(secret string) (names []string) {
	text := must(io.ReadAll(must(gzip.NewReader(strings.NewReader(s.stored()[secret])))(s.t)))(s.t)
	for _, resource := range decode[struct{ Resources []struct{ Name string } }](s.t, string(text)).Resources {
		names = append(names, resource.Name)
	}
	return names
}

func (s stage) args(args ...string) []string {
	return append([]string{"break-glass", "app", "-n", s.namespace}, args...)
}

func (s stage) glass(args ...string) outcome {
	s.t.Helper()
	return s.m.run("kubemint", s.args(args...)...)
}

// local starts a session on the checkout.
func (s stage) local(args ...string) *job {
	return s.m.start("", "kubemint", s.args(append([]string{"--source-dir", "checkout"}, args...)...)...)
}

// inside runs a script in a session on the checkout.
func (s stage) inside(script string, flags ...string) outcome {
	s.t.Helper()
	return s.local(append(flags, "--", "sh", "-ec", script)...).wait()
}

// stay is a script that waits for as long as the file $MARK exists.
const stay = `touch "$MARK"; while [ -e "$MARK" ]; do sleep 0.05; done`

// marked gives sessions a new $MARK, and returns its path.
func (s stage) marked() (stage, string) {
	mark := s.m.path(unique("mark"))
	return s.with("MARK=" + mark), mark
}

// enter starts script, and returns once that has reached stay. leave lets it go on.
func (s stage) enter(script string, flags ...string) (j *job, leave func()) {
	s.t.Helper()
	s, mark := s.marked()
	j = s.local(append(flags, "--", "sh", "-ec", script)...)
	j.until("it has got that far", func() bool { return exists(mark) })
	return j, func() { check(s.t, os.Remove(mark)) }
}

func (j *job) until(what string, done func() bool) {
	j.t.Helper()
	reached := false
	defer func() {
		if !reached {
			j.t.Log(j.stderr.String())
		}
	}()
	eventually(j.t, what, done)
	reached = true
}

func (j *job) untilItSays(text string) {
	j.t.Helper()
	j.until("it says "+text, func() bool { return strings.Contains(j.stderr.String(), text) })
}

func (j *job) signal(sig syscall.Signal) *job {
	check(j.t, j.cmd.Process.Signal(sig))
	return j
}

// kill ends kubemint alone, without waiting for those who share its output.
func (j *job) kill() { must(j.signal(syscall.SIGKILL).cmd.Process.Wait())(j.t) }

// runPrinted runs, from another folder and with no KUBECONFIG, the first command that text offers with this flag.
func (s stage) runPrinted(text, flag string) outcome {
	s.t.Helper()
	for line := range strings.Lines(text) {
		if strings.HasPrefix(line, "  kubemint break-glass ") && strings.Contains(line, flag) {
			return s.m.in("elsewhere").with("KUBECONFIG=").run("sh", "-c", line)
		}
	}
	s.t.Fatalf("no command with %s in:\n%s", flag, text)
	return outcome{}
}
