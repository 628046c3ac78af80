//go:build unix

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd/api"
)

const shortLife = 4 * time.Second

// A spied user gets short tokens from a plugin that also records the command
// lines of its callers, from kubemint up to the test.
type spied struct {
	user, kubeconfig, processes, mints string
}

func spiedUser(c cluster) spied {
	m := newMachine(c.t)
	s := spied{user: unique("admin"), processes: m.path("processes"), mints: m.path("mints")}
	user := c.Plugin(s.user, shortLife, s.mints)
	user.Exec.Command = m.script("plugin", fmt.Sprintf(`pid=$$
while [ "${pid:-0}" -gt 1 ] && [ "$pid" != %d ]; do
  tr '\0' ' ' </proc/$pid/cmdline >>%s
  pid=$(sed -n 's/^PPid:\s*//p' /proc/$pid/status)
done
exec lab "$@"`, os.Getpid(), s.processes))
	s.kubeconfig = c.kubeconfig(user)
	return s
}

// secrets returns the cluster's secret and the start of every token that it signs.
func (c cluster) secrets() []string {
	return []string{c.Secret, strings.Split(c.token("anyone"), ".")[0]}
}

func (s spied) checkOnlyWriter(c cluster) {
	c.t.Helper()
	equal(c.t, "users who deployed", c.writers(), []string{s.user})
	contains(c.t, contents(s.processes), "kubemint ", "terraform-provider-")
	lacks(c.t, "the process list", contents(s.processes), c.secrets()...)
}

// strayEnv would make the providers act as someone else.
func strayEnv(c cluster, m machine) []string {
	pair := must(c.CA.Issue("stray", time.Hour, "system:masters"))(c.t)
	return []string{
		"KUBE_TOKEN=" + c.token("admin-stray"), "KUBE_CTX=lab", "KUBE_USER=stray", "KUBE_PASSWORD=stray",
		"KUBE_CLIENT_CERT_DATA=" + pair.Certificate, "KUBE_CLIENT_KEY_DATA=" + pair.Key,
		"KUBE_CONFIG_PATH=" + m.write("stray", c.kubeconfig(&api.AuthInfo{Token: c.token("admin-stray")})),
	}
}

func TestSavedPlanThroughTheModulesExecSettings(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		c := sharedCluster(t)
		s := spiedUser(c)
		p := checkOut(t, engine, "saved-plan").with("TF_VAR_kubeconfig="+s.kubeconfig, "TF_VAR_namespace="+c.namespace)
		p.write(filepath.Join(p.home, ".kube", "config"), "{malformed")
		p.init().tf("plan", "-out=app.tfplan").ok()
		// The control for the ephemeral form's check.
		contains(t, unzipped(t, p.path("app.tfplan")), c.Secret)

		p = p.handOver("app.tfplan")
		time.Sleep(shortLife)
		// kubemint does not run before the providers do, so only the outputs can hold these off.
		p.write(filepath.Join(p.home, ".kube", "config"), c.kubeconfig(&api.AuthInfo{Token: c.token("admin-decoy")}))
		p.with(strayEnv(c, p.machine)...).tf("apply", "app.tfplan").ok()
		equal(t, "greetings", c.greetings("from-kubernetes", "from-helm"), []string{"hello", "hello"})
		s.checkOnlyWriter(c)
		equal(t, "kubeconfigs written at apply", filesUnder(p.path(".terraform/kubemint")), nil)
	})
}

func TestSavedPlanThroughTheEphemeralForm(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		c := sharedCluster(t)
		s := spiedUser(c)
		vars := []string{"TF_VAR_kubeconfig=" + s.kubeconfig, "TF_VAR_namespace=" + c.namespace}
		p := checkOut(t, engine, "ephemeral").with(vars...).init()
		p.tf("plan", "-out=app.tfplan").ok()
		lacks(t, "the plan", unzipped(t, p.path("app.tfplan")), c.secrets()...)

		p = p.handOver("app.tfplan").with(vars...)
		time.Sleep(shortLife)
		p.tf("apply", "app.tfplan").ok()
		equal(t, "greetings", c.greetings("from-kubernetes", "from-helm"), []string{"hello", "hello"})
		s.checkOnlyWriter(c)
		contains(t, contents(p.path("terraform.tfstate")), "from-helm")
		for _, path := range filesUnder(p.dir) {
			lacks(t, path, contents(path), c.secrets()...)
		}
		p.wipe()
		p.planIsEmpty()
		p.with("TF_VAR_kubeconfig="+strings.Replace(s.kubeconfig, "contexts:\n", "contexts:\n- name: prod\n", 1)).tf("plan").
			fails(1, "config_context is missing")
		p.destroy()
	})
}

func TestSavedPlanThroughRunPlan(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		c := sharedCluster(t)
		s := spiedUser(c)
		p := checkOut(t, engine, "saved-plan").with("TF_VAR_kubeconfig="+s.kubeconfig, "TF_VAR_namespace="+c.namespace, "TF_VAR_helmfile=true")
		p.init().tf("plan", "-out=app.tfplan").ok()
		shown := p.tf("show", "-json", "app.tfplan").ok()

		p = p.handOver("app.tfplan")
		time.Sleep(shortLife)
		whoami := `test -z "$KUBECONFIG$KUBE_CONFIG_PATH" && kubectl --kubeconfig .terraform/kubemint/app-default-* auth whoami`
		contains(t, p.run("kubemint", "run", "--plan", p.write("plan.json", shown), "--", "sh", "-c", whoami).ok(), s.user)
		p.with("KUBE_TOKEN=stray").run("kubemint", "run", "--plan=app.tfplan", "--", "true").fails(2, "KUBE_TOKEN")

		p.in("..").run("kubemint", "run", "--plan", "saved-plan/app.tfplan", "--", engine, "-chdir=saved-plan", "apply", "app.tfplan").ok()
		equal(t, "greetings", c.greetings("from-helmfile"), []string{"hello"})
		s.checkOnlyWriter(c)
		equal(t, "kubeconfigs left", filesUnder(p.path(".terraform/kubemint")), nil)
		equal(t, "secrets left", filesUnder(filepath.Join(p.cache(), "secrets")), nil)
		// Another checkout, and still no diff.
		p.with("TF_VAR_kubeconfig="+s.kubeconfig, "TF_VAR_namespace="+c.namespace, "TF_VAR_helmfile=true").planIsEmpty()
	})
}

func TestStrayVariablesAreNamed(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		c := sharedCluster(t)
		stray := newMachine(t).write("stray", c.kubeconfig(&api.AuthInfo{Token: c.token("admin-stray")}))
		vars := []string{"TF_VAR_kubeconfig=" + c.kubeconfig(&api.AuthInfo{Token: c.token("admin")}), "TF_VAR_namespace=" + c.namespace}
		checkOut(t, engine, "ephemeral").with(vars...).with("KUBE_TOKEN=stray").init().apply().fails(1, "sets KUBE_TOKEN")
		p := checkOut(t, engine, "saved-plan").with(vars...).init()
		p.with("KUBE_CONFIG_PATH="+stray).apply().fails(1, "sets KUBE_CONFIG_PATH")

		// The helm provider lets no setting beat this one.
		p.tf("plan", "-out=app.tfplan").ok()
		p.with("KUBE_CONFIG_PATHS="+stray).tf("apply", "app.tfplan").fails(1, "unset-KUBE_CONFIG_PATHS")
		equal(t, "users who deployed", c.writers(), []string{"admin"})
	})
}

func TestRemoteWorkerExample(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		c := sharedCluster(t)
		token := c.token("admin-worker")
		p := checkOut(t, engine, "remote-worker").with("PATH=/nowhere", "CLUSTER_TOKEN="+token,
			"TF_VAR_host="+c.Host(), "TF_VAR_cluster_ca_certificate="+c.CA.Certificate, "TF_VAR_namespace="+c.namespace)
		_ = os.Remove(p.path("kubemint"))
		check(t, os.Symlink(kubemintPath(), p.path("kubemint")))
		p.init().apply().ok()
		equal(t, "users who deployed", c.writers(), []string{"admin-worker"})
		lacks(t, "the state", contents(p.path("terraform.tfstate")), token)
	})
}

func TestHelmfileExample(t *testing.T) {
	t.Parallel()
	c := sharedCluster(t)
	p := checkOut(t, "", "helmfile-cli").with("NAMESPACE=" + c.namespace)
	p.write(filepath.Join(p.home, ".kube", "config"), c.kubeconfig(c.Plugin("admin-helmfile", time.Hour, p.path("mints"))))
	p.run("./deploy.sh", "--context", "lab").ok()
	equal(t, "greetings", c.greetings("from-helmfile"), []string{"hello"})
	equal(t, "users who deployed", c.writers(), []string{"admin-helmfile"})
}
