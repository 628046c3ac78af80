//go:build unix

package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubemint/kubemint/e2e/lab"
)

// writeContexts gives m a ~/.kube/config with a context on c for each user.
func writeContexts(c cluster, m machine, current string, users map[string]*api.AuthInfo) string {
	config := api.Config{CurrentContext: current, AuthInfos: users, Contexts: map[string]*api.Context{}}
	config.Clusters = map[string]*api.Cluster{"lab": {Server: c.Host(), CertificateAuthorityData: []byte(c.CA.Certificate)}}
	for name := range users {
		config.Contexts[name] = &api.Context{Cluster: "lab", AuthInfo: name, Namespace: c.namespace}
	}
	return m.write(filepath.Join(m.home, ".kube", "config"), "# mine\n"+string(must(clientcmd.Write(config))(c.t)))
}

func execUser(command string, args ...string) *api.AuthInfo {
	return &api.AuthInfo{Exec: &api.ExecConfig{APIVersion: "client.authentication.k8s.io/v1beta1", Command: command, Args: args}}
}

func (m machine) userOf(context string) string {
	m.t.Helper()
	return m.run("kubectl", "--context", context, "auth", "whoami", "-o", "jsonpath={.status.userInfo.username}").ok()
}

func TestWrappedPluginsAreSharedAndFollowTheAccount(t *testing.T) {
	t.Parallel()
	c, m := sharedCluster(t), newMachine(t)
	m = m.with(lab.SecretVar + "=" + c.Secret)
	signIn := func(user string) {
		keys := fmt.Sprintf("[default]\naws_access_key_id=%s\naws_secret_access_key=secret-of-%[1]s\n", user)
		m.write(filepath.Join(m.home, ".aws", "credentials"), keys)
		m.write(filepath.Join(m.home, "account"), user)
	}
	signIn("admin-first")
	// One relative command for two users, neither of which is told its cluster.
	path := writeContexts(c, m, "eks", map[string]*api.AuthInfo{
		"eks":   execUser("aws", "--region", "eu-west-1", "eks", "get-token", "--cluster-name", "demo"),
		"other": execUser("./plugin"), "twin": execUser("./plugin"),
	})
	m.script(filepath.Join(m.home, ".kube", "plugin"), `exec lab token "$(cat ~/account)" 1h ~/mints`)
	original, mints := contents(path), filepath.Join(m.home, "mints")

	contains(t, m.run("kubemint", "wrap").ok(), "Wrapped user eks", "Skipped user other")
	m.run("kubemint", "wrap", "--cache-files=~/account", "--cache-env=HOME").ok()
	cached := func() (all string) {
		for _, file := range m.stored("credentials") {
			all += contents(file)
		}
		return all
	}
	var first string
	for pane := range 3 {
		m := m.with(fmt.Sprint("TMUX_PANE=%", pane), fmt.Sprint("TERM_SESSION_ID=", pane), fmt.Sprint("VSCODE_PID=", pane))
		equal(t, "user", m.userOf("eks"), "admin-first")
		m.run("helm", "list").ok()
		// A plugin that cache_env describes is shared between folders too.
		m = m.in(fmt.Sprint("folder", pane))
		equal(t, "user", m.userOf("other"), "admin-first")
		m.run("helm", "list", "--kube-context=twin").ok()
		if pane == 0 {
			first = cached()
		}
	}
	equal(t, "mints of the plugin", lines(mints), 2)
	equal(t, "entries", len(m.stored("credentials")), 3)
	equal(t, "aws ran again", cached() != first, false)
	contains(t, m.run("kubemint", "cache", "list").ok(), "plugin aws of user eks", "plugin plugin of user twin")

	signIn("admin-second")
	equal(t, "users after a switch", []string{m.userOf("eks"), m.userOf("other")}, []string{"admin-second", "admin-second"})
	answers := decode[[]struct{ Context, User string }](t, m.run("kubemint", "whoami", "--all-contexts", "--json").ok())
	equal(t, "answers", fmt.Sprint(answers), "[{eks admin-second} {other admin-second} {twin admin-second}]")
	m.run("kubemint", "unwrap").ok()
	equal(t, "the kubeconfig", contents(path), original)
}

func TestAWrappedPluginIsToldWhatItWasBefore(t *testing.T) {
	t.Parallel()
	c, m := sharedCluster(t), newMachine(t)
	m = m.with(lab.SecretVar + "=" + c.Secret)
	plugin := m.script("plugin", `echo $KUBERNETES_EXEC_INFO >>told; exec lab token someone 1h mints`)
	informed := execUser(plugin)
	informed.Exec.APIVersion, informed.Exec.InteractiveMode = "client.authentication.k8s.io/v1", api.NeverExecInteractiveMode
	informed.Exec.ProvideClusterInfo = true
	writeContexts(c, m, "plain", map[string]*api.AuthInfo{"plain": execUser(plugin), "informed": informed})
	// The same user on what is, by its address, a second cluster.
	m.run("kubectl", "config", "set-cluster", "second", "--server="+c.Host(), "--insecure-skip-tls-verify").ok()
	m.run("kubectl", "config", "set-context", "second", "--cluster=second", "--user=informed").ok()
	told := func() (requests []map[string]any) {
		for _, context := range []string{"plain", "informed", "second"} {
			m.userOf(context)
		}
		for line := range strings.Lines(contents(m.path("told"))) {
			requests = append(requests, decode[map[string]any](t, line))
		}
		check(t, os.Remove(m.path("told")))
		return requests
	}
	before := told()
	m.run("kubemint", "wrap", "--cache-files", plugin).ok()
	equal(t, "what the plugin is told", told(), before)
	equal(t, "entries", len(m.stored("credentials")), 3)
}

func TestAKillLeavesAWholeKubeconfig(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	// The comment makes the write last long enough to be hit.
	original := "#" + strings.Repeat("x", 300<<10) + "\nusers:\n- name: eks\n  user:\n" +
		"    exec: {apiVersion: client.authentication.k8s.io/v1beta1, command: aws}\n"
	path := m.write("config", original)
	m.run("kubemint", "wrap", "--kubeconfig", path).ok()
	wrapped := contents(path)
	random := rand.New(rand.NewPCG(1, 2))
	for command, before := range map[string]string{"wrap": original, "unwrap": wrapped} {
		for round := range 6 {
			m.write(path, before)
			j := m.start("", "kubemint", command, "--kubeconfig", path)
			// Odd rounds kill it somewhere under the lock, and even ones as soon as it writes.
			started := func() bool { return contents(path) != before || round%2 == 1 && exists(path+".lock") || writing(path) }
			for end := time.Now().Add(time.Minute); !started() && time.Now().Before(end); {
				time.Sleep(50 * time.Microsecond)
			}
			time.Sleep(time.Duration(round%2*random.IntN(30)) * time.Millisecond)
			_ = j.cmd.Process.Kill()
			j.wait()
			after := contents(path)
			equal(t, "the file is whole after a kill of "+command, after == original || after == wrapped, true)
			for _, left := range append(temporaryFiles(path), path+".lock") {
				_ = os.Remove(left)
			}
		}
	}
}

func temporaryFiles(path string) []string {
	files, _ := filepath.Glob(filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+"*"))
	return files
}

func writing(path string) bool {
	for _, file := range temporaryFiles(path) {
		info, err := os.Stat(file)
		if err == nil && info.Size() > 0 {
			return true
		}
	}
	return false
}

func TestHelmfileUsesTwoContextsUnderRun(t *testing.T) {
	t.Parallel()
	c, m := sharedCluster(t), newMachine(t)
	writeContexts(c, m, "broken", map[string]*api.AuthInfo{
		"east":   c.Plugin("admin-east", time.Hour, m.path("mints")),
		"west":   {Token: c.token("admin-west")},
		"unused": c.Plugin("admin-unused", time.Hour, m.path("mints")),
		"broken": execUser("not-installed"),
	})
	releases := "releases:\n"
	for _, name := range []string{"east", "west"} {
		releases += fmt.Sprintf("- {name: %s, kubeContext: %[1]s, namespace: %s, createNamespace: false, chart: %q}\n",
			name, c.namespace, filepath.Join(repo, "examples", "chart"))
	}
	m.write("helmfile.yaml", releases)
	m.run("kubemint", "run", "--all-contexts", "--", "helmfile", "sync").ok()
	equal(t, "users who deployed", c.writers(), []string{"admin-east", "admin-west"})
	equal(t, "mints", lines(m.path("mints")), 1)

	m = m.with("KUBECONFIG=" + m.run("kubemint", "kubeconfig", "--all-contexts").ok())
	equal(t, "user", m.userOf("west"), "admin-west")
	m.run("kubectl", "auth", "whoami").fails(1, `"not-installed" cannot be run`)
}

func TestRunPlanRestoresWhereTerragruntWorks(t *testing.T) {
	t.Parallel()
	c, m := sharedCluster(t), newMachine(t)
	m.write("module/main.tf", `
variable "query" { type = map(string) }
data "external" "access" {
  program = ["kubemint", "external"]
  query   = var.query
}
resource "terraform_data" "user" {
  provisioner "local-exec" {
    command = "kubectl --kubeconfig ${data.external.access.result.kubeconfig_relpath} auth whoami"
  }
}`)
	m.write("unit/terragrunt.hcl", `terraform { source = "../module" }`)
	plan := m.path("app.tfplan")
	m = m.with("TF_VAR_query="+c.query("token", c.token("from-the-plan")).String(), "TG_TF_PATH=terraform", "TG_NO_COLOR=true")
	m.in("unit").run("terragrunt", "run", "--", "plan", "-out="+plan).ok()
	// Each apply is on a machine that has only the plan.
	wipe := func() {
		m.wipe()
		check(t, os.RemoveAll(m.path("unit/.terragrunt-cache")))
	}

	wipe()
	out := m.run("kubemint", "run", "--plan", plan, "--", "terragrunt", "run", "--working-dir", "unit", "--", "apply", plan)
	contains(t, out.ok()+out.stderr, "Username from-the-plan")
	equal(t, "a .terraform appeared", exists(m.path(".terraform")) || exists(m.path("unit/.terraform")), false)

	wipe()
	shim := m.script("shim", `for plan; do :; done
if [ "$1" = apply ] && [ -f "$plan" ]; then exec kubemint run --plan "$plan" -- terraform "$@"; fi
exec terraform "$@"`)
	out = m.in("unit").with("TG_TF_PATH="+shim).run("terragrunt", "run", "--all", "--non-interactive", "--", "apply", plan)
	contains(t, out.ok()+out.stderr, "Username from-the-plan")

	m.run("kubemint", "run", "--plan", plan, "--", "terragrunt", "run", "--all", "--", "apply", plan).fails(2, "--all", "TG_TF_PATH")
	m.in("unit").run("kubemint", "run", "--plan", plan, "--", "sh", "-c", "exit 9").fails(9, "warning", "Terragrunt works in a folder")
}
