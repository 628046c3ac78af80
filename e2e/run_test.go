//go:build unix

package e2e

import (
	"cmp"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd/api"
)

func TestRunSetsUpAndCleansUp(t *testing.T) {
	t.Parallel()
	c, m := sharedCluster(t), newMachine(t)
	m = m.with("KUBEMINT_SPEC="+c.query("token", c.token("runner")).String(), "KUBE_TOKEN=stray", "KUBE_CONFIG_PATHS=stray",
		"HELM_KUBETOKEN=stray", "KUBE_EDITOR=vi")
	out := m.input("typed", "kubemint", "run", "-n", "apps", "--", "sh", "-c",
		`cat; env >env; kubectl auth whoami; kubectl config view --minify; exit 7`).fails(7)
	contains(t, out.stdout, "typed", "runner", "namespace: apps")
	equal(t, "stderr", out.stderr, "")

	env := contents(m.path("env"))
	env = "\n" + env
	lacks(t, "the child's environment", env, "\nKUBE_TOKEN", "\nKUBE_CONFIG_PATHS", "\nHELM_KUBETOKEN", "KUBEMINT_SPEC")
	_, path, _ := strings.Cut(env, "\nKUBECONFIG=")
	path, _, _ = strings.Cut(path, "\n")
	contains(t, env, "KUBE_CONFIG_PATH="+path, "KUBE_EDITOR=vi")
	equal(t, "the kubeconfig's folder is left", exists(filepath.Dir(path)), false)
	equal(t, "files left", m.stored(), nil)

	m.run("kubemint", "run", "--", "sh", "-c", "kill -KILL $$").fails(128 + 9)
	m.run("kubemint", "run", "--", "no-such-command").fails(2, "no-such-command")
	m.run("kubemint", "run", "--plan", "env", "--", "true").fails(2, "not a saved plan")
	m.run("kubemint", "run", "--kubeconfig=env", "--", "true").fails(2, "both the flags and KUBEMINT_SPEC name a cluster")
	m.with(`KUBEMINT_SPEC={"config_path": "env", "config_context": "dev"}`).run("kubemint", "run", "--context=prod", "--", "true").
		fails(2, "differ on config_context")
}

func TestRunsRecipeKeepsTheOuterEnvironment(t *testing.T) {
	t.Parallel()
	c, m := sharedCluster(t), newMachine(t)
	m = m.with("KUBE_TOKEN="+c.token("named"), "KUBECONFIG="+m.write("config", c.kubeconfig(c.Plugin("someone", time.Hour, "mints"))))
	contains(t, m.run("kubemint", "run", "--token-env=KUBE_TOKEN", "--", "kubemint", "run", "--", "kubectl", "auth", "whoami").ok(), "named")
	for range 2 {
		contains(t, m.run("kubemint", "run", described, "--", "kubectl", "auth", "whoami").ok(), "someone")
	}
	equal(t, "mints", lines(m.path("mints")), 1)
}

func TestKubeconfigCanBeExportedAgainAndEdited(t *testing.T) {
	t.Parallel()
	c, m := sharedCluster(t), newMachine(t)
	c.do(http.MethodPost, "/api/v1/NS/serviceaccounts", `{"metadata": {"name": "deployer"}}`)
	m = m.with("KUBEMINT_CACHE_DIR=~/store", "KUBECONFIG="+m.write("config", c.kubeconfig(&api.AuthInfo{Token: c.token("admin")})))
	var path string
	for range 8 {
		path = m.with("KUBECONFIG="+cmp.Or(path, "config")).run("kubemint", "kubeconfig", "--service-account", c.namespace+"/deployer").ok()
	}
	contains(t, m.whoami(path).ok(), ":deployer")
	contains(t, path, filepath.Join(m.home, "store"))

	path = m.run("kubemint", "kubeconfig").ok()
	m.run("kubectl", "--kubeconfig", path, "config", "set-context", "--current", "--namespace=other").ok()
	m.run("kubemint", "kubeconfig").ok()
	m.run("kubectl", "--kubeconfig", path, "config", "set-credentials", "mine", "--token=precious").ok()
	m.run("kubemint", "kubeconfig").fails(1, "stays as it is")
}

func TestRunLeavesWhatAnotherRunUses(t *testing.T) {
	t.Parallel()
	c, m := sharedCluster(t), newMachine(t)
	q := c.query("token", c.token("runner"))
	m = m.with("KUBEMINT_SPEC=" + q.String())
	start := func(name string) *job {
		j := m.start("", "kubemint", "run", "--", "sh", "-c", `touch "$0"; while [ -e "$0" ]; do sleep 0.05; done; kubectl auth whoami`, name)
		eventually(t, name+" starts", func() bool { return exists(m.path(name)) })
		return j
	}
	finish := func(name string, j *job) {
		check(t, os.Remove(m.path(name)))
		contains(t, j.wait().ok(), "runner")
	}
	first, second := start("first"), start("second")
	finish("first", first)
	finish("second", second)
	equal(t, "files left", m.stored(), nil)

	third := start("third")
	path := m.external(q).result()["kubeconfig_path"]
	finish("third", third)
	equal(t, "the user of a kubeconfig made meanwhile", m.whoami(path).ok(), "runner")
}

func TestTypedCommandsFallBackAsKubectlDoes(t *testing.T) {
	t.Parallel()
	c, m := sharedCluster(t), newMachine(t)
	user := func(m machine, flags ...string) string {
		return m.whoami(m.run("kubemint", append([]string{"kubeconfig"}, flags...)...).ok()).ok()
	}
	m.run("kubemint", "kubeconfig").fails(2, "no ~/.kube/config")
	m.write(filepath.Join(m.home, ".kube", "config"), c.kubeconfig(&api.AuthInfo{Token: c.token("home")}))
	first := m.write("first", c.kubeconfig(&api.AuthInfo{Token: c.token("first")}))
	second := m.write("second", c.kubeconfig(&api.AuthInfo{Token: c.token("second")}))
	equal(t, "user", user(m), "home")
	equal(t, "user", user(m.with("KUBECONFIG=missing:"+first+":"+second)), "first")
	equal(t, "user", user(m.with("KUBECONFIG="+first), "--kubeconfig", second), "second")
	equal(t, "user", user(m, "--token-file", m.write("token", c.token("named"))), "named")
	m.run("kubemint", "kubeconfig", "--host", c.Host()).fails(2, "names no identity")
	m.with("KUBECONFIG=missing").run("kubemint", "kubeconfig").fails(2, "KUBECONFIG names no file")
	// As when a script's variable is unset: the default cluster is not what was meant.
	for _, flag := range []string{"--kubeconfig", "--context", "--service-account", "--token-file"} {
		m.run("kubemint", "kubeconfig", flag, "").fails(2, flag+" is empty")
	}
	equal(t, "a .terraform appeared", exists(m.path(".terraform")), false)
}

func TestOneInterruptStopsTerraformGracefully(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		for _, how := range []string{"keyboard", "process", "group"} {
			m := newMachine(t).with("KUBEMINT_SPEC=" + query{"host": "127.0.0.1:1", "token": "unused", "wait": "0"}.String())
			m.write("main.tf", `resource "terraform_data" "slow" {
  provisioner "local-exec" { command = "trap '' INT; touch started; exec sleep 60" }
}`)
			args := []string{"run", "--", engine, "apply", "-auto-approve"}
			started := func() { eventually(t, "the apply starts", func() bool { return exists(m.path("started")) }) }
			var output string
			if how == "keyboard" {
				terminal := m.atTerminal("kubemint", args...)
				started()
				must(terminal.WriteString("\x03"))(t)
				_ = terminal.wait()
				eventually(t, "the output arrives", func() bool { return strings.Contains(terminal.text(), "Error") })
				output = terminal.text()
			} else {
				j := m.start("", "kubemint", args...)
				started()
				check(t, syscall.Kill(map[string]int{"process": 1, "group": -1}[how]*j.cmd.Process.Pid, syscall.SIGINT))
				out := j.wait().fails(1)
				output = out.stdout + out.stderr
			}
			contains(t, output, "Gracefully shutting down")
			lacks(t, "the output after an interrupt to the "+how, output, "Two interrupts")
			contains(t, contents(m.path("terraform.tfstate")), "tainted")
			equal(t, "files left", m.stored(), nil)
		}
	})
}

func TestCommandLine(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	contains(t, m.run("kubemint", "version").ok(), "kubemint ")
	contains(t, m.run("kubemint", "help", "keys").ok(), "service_account", "token*")
	for _, command := range []string{"external", "credential", "kubeconfig", "run", "cache list", "cache clear"} {
		contains(t, m.run("kubemint", append(strings.Fields(command), "--help")...).ok(), "Examples:")
	}
	m.input(m.run("kubemint", "completion", "bash").ok(), "bash", "-n").ok()
	contains(t, m.run("kubemint", "__complete", "run", "--serv").ok(), "--service-account")
	for args, want := range map[string]string{
		"extrenal": `Did you mean "external"?`, "cache lst": `Did you mean "list"?`, "completion csh": "unknown command",
		"run": "needs a command", "version 2": "takes no arguments", "kubeconfig --nope": "unknown flag --nope",
		"credential aws eks": "Put -- before", "credential --recipe=2": "newer kubemint",
	} {
		equal(t, "stdout", m.run("kubemint", strings.Fields(args)...).fails(2, want).stdout, "")
	}
	m.with("KUBEMINT_STORE=disk").run("kubemint", "cache", "list").fails(2, "KUBEMINT_STORE")
}
