//go:build unix

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/kubemint/kubemint/credential"
)

type execCredential struct {
	APIVersion string
	Status     struct {
		Token               string
		ExpirationTimestamp time.Time
	}
}

// reply is a shell command that prints a credential with this token, which may be a shell word.
func reply(version, token string) string {
	return fmt.Sprintf(`printf '{"kind": "ExecCredential", "apiVersion": "%s", "status": {"token": "%%s", "expirationTimestamp": "%s"}}' "%s"`,
		version, time.Now().Add(time.Hour).Format(time.RFC3339), token)
}

func asking(version string) string {
	return `KUBERNETES_EXEC_INFO={"kind": "ExecCredential", "apiVersion": "` + version + `", "spec": {"interactive": false}}`
}

// described lets a test's plugin be cached between runs. It only adds to the key.
const described = "--cache-files=/dev/null"

func (m machine) wrap(plugin ...string) outcome {
	m.t.Helper()
	return m.run("kubemint", append([]string{"credential", described, "--"}, plugin...)...)
}

func (o outcome) credential() execCredential {
	o.t.Helper()
	return decode[execCredential](o.t, o.ok())
}

func TestOneEntryAnswersBothVersions(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	plugin := m.script("plugin", "echo >>mints; "+reply(credential.V1beta1, "secret"))
	for env, want := range map[string]string{asking(credential.V1): credential.V1, asking(credential.V1beta1): credential.V1beta1,
		"KUBERNETES_EXEC_INFO=": credential.V1beta1} {
		got := m.with(env).wrap(plugin).credential()
		equal(t, "version", got.APIVersion, want)
		equal(t, "token", got.Status.Token, "secret")
		if left := time.Until(got.Status.ExpirationTimestamp); left > 50*time.Minute || left < 45*time.Minute {
			t.Errorf("a token of an hour is said to last %s", left)
		}
	}
	equal(t, "mints", lines(m.path("mints")), 1)
	m.with(asking("client.authentication.k8s.io/v2")).wrap(plugin).fails(2, "api_version")
}

func TestAPluginThatInsistsOnItsVersion(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	strict := m.script("strict", `case $KUBERNETES_EXEC_INFO in *v1beta1*) echo unsupported apiVersion >&2; exit 1;; esac; `+
		reply(credential.V1, "strict"))
	equal(t, "token", m.wrap(strict).credential().Status.Token, "strict")
	check(t, m.in("elsewhere").atTerminal("kubemint", "credential", "--", strict).wait())
	m.wrap(m.script("failing", "echo >>runs; echo wrong password >&2; exit 1")).fails(1, "wrong password")
	equal(t, "runs of a plugin that fails for another reason", lines(m.path("runs")), 1)
}

func stampede(m machine) {
	plugin := m.script("plugin", "echo >>mints; sleep 1; "+reply(credential.V1, "token-$$"))
	tokens := map[string]bool{}
	for _, j := range m.startMany(100, "kubemint", "credential", described, "--", plugin) {
		tokens[j.wait().credential().Status.Token] = true
	}
	equal(m.t, "mints", lines(m.path("mints")), 1)
	equal(m.t, "different tokens", len(tokens), 1)
}

// Not parallel: it would starve the tests whose tokens last seconds.
func TestAHundredProcessesCauseOneMint(t *testing.T) { stampede(newMachine(t)) }

func TestAKilledHolderBlocksNobody(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	// The plugin outlives its caller, and must not keep the lock alive.
	plugin := m.script("plugin", `if mkdir first 2>/dev/null; then trap '' TERM; echo $$ >pid; exec sleep 600; fi; `+
		reply(credential.V1, "second"))
	holder := m.command("kubemint", "credential", described, "--", plugin)
	check(t, holder.Start())
	eventually(t, "the first mint starts", func() bool { return lines(m.path("pid")) == 1 })
	t.Cleanup(func() { _ = syscall.Kill(decode[int](t, contents(m.path("pid"))), syscall.SIGKILL) })
	waiter := m.start("", "kubemint", "credential", described, "--", plugin)
	check(t, holder.Process.Kill())
	_ = holder.Wait()
	equal(t, "token", waiter.wait().credential().Status.Token, "second")
}

func TestAPluginHasADeadline(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	plugin := m.script("plugin", "echo open the browser >&2; sleep 600 & echo $! >pid; wait")
	m.run("kubemint", "credential", "--exec-timeout=2s", "--", plugin).fails(1, "open the browser", "did not finish in 2s", "exec_timeout")
	eventually(t, "the plugin's child ends", func() bool { return !alive(decode[int](t, contents(m.path("pid")))) })
}

func alive(pid int) bool {
	stat := contents(fmt.Sprintf("/proc/%d/stat", pid))
	return stat != "" && !strings.Contains(stat, ") Z ")
}

func TestAPluginThatCallsBackFailsAtOnce(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.wrap(m.script("same", `echo >>same.runs; kubemint credential `+described+` -- "$0"`)).fails(1, "the very credential it is minting")
	equal(t, "runs", lines(m.path("same.runs")), 1)
	m.wrap(m.script("changing", `N=x$N kubemint credential -- "$0"`)).fails(1, "the very credential it is minting")
}

func TestSecretsStayOutOfErrorsAndLogs(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m = m.with("KUBEMINT_LOG=" + m.path("log"))
	const secret = "hunter2-hunter2-hunter2"
	var said []string
	for _, body := range []string{
		`echo "bad $API_KEY $1" >&2; exit 1`,
		`echo "$API_KEY"`,
		`echo '{"kind": "ExecCredential", "apiVersion": "` + credential.V1 + `", "status": {"token": "a b` + secret + `"}}'`,
		`env >&2; exit 1`,
		`set -x; TOKEN=own-` + secret[:15] + `; exit 1`,
	} {
		spec := query{"command": m.script("plugin", body), "args": `["--client-secret=arg-` + secret + `"]`, "env": `{"API_KEY": "` + secret +
			`"}`}
		said = append(said, m.with("KUBEMINT_SPEC="+spec.String()).run("kubemint", "credential").fails(1, "plugin").stderr)
	}
	lacks(t, "the plugin's environment", said[3], "KUBEMINT_SPEC")
	said = append(said,
		m.run("kubemint", "credential", "--token="+secret).fails(2, "--token-file or --token-env").stderr,
		m.run("kubemint", "credential", "--token-file="+secret).fails(2, "token_file").stderr,
		m.run("kubemint", "credential", "--token-env="+secret).fails(2, "token_env").stderr,
		m.run("kubemint", "credential", "--command=true", `--env={"API_KEY": "`+secret+`"}`).fails(2, "KUBEMINT_SPEC").stderr,
		m.input(`{"token": "`+secret, "kubemint", "external").fails(2, "not a JSON object").stderr,
		m.external(query{"kubeconfig": "users: " + secret}).fails(2, "not a kubeconfig").stderr,
	)
	contains(t, contents(m.path("log")), "bad [redacted]")
	lacks(t, "an error or the log", strings.Join(said, "")+contents(m.path("log")), secret[:15])
}

func TestCacheIsKeyedByIdentity(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	plugin := m.script("plugin", "echo >>"+m.path("mints")+"; "+reply(credential.V1, "$ACCOUNT-$(cat account)"))
	m.write("a/account", "a")
	m.write("b/account", "b")
	for range 2 {
		for _, dir := range []string{"a", "b"} {
			for _, account := range []string{"alice", "bob"} {
				got := m.in(dir).with("ACCOUNT="+account, "SHLVL="+unique("")).wrap(plugin).credential()
				equal(t, "token", got.Status.Token, account+"-"+dir)
			}
		}
	}
	equal(t, "mints", lines(m.path("mints")), 4)

	entries := m.stored()
	equal(t, "files", len(entries), 4)
	for _, path := range entries {
		equal(t, "mode", must(os.Stat(path))(t).Mode(), 0o600)
		equal(t, "its folder's mode", must(os.Stat(filepath.Dir(path)))(t).Mode().Perm(), 0o700)
		check(t, os.Truncate(path, 30))
	}
	equal(t, "token after damage", m.in("a").with("ACCOUNT=bob").wrap(plugin).credential().Status.Token, "bob-a")
	contains(t, m.run("kubemint", "cache", "list").ok(), "credential plain", "credential unreadable")
	contains(t, m.run("kubemint", "cache", "clear").ok(), "4")
	equal(t, "entries", m.run("kubemint", "cache", "list", "--json").ok(), "[]")
}

func TestAPluginGetsTheTerminal(t *testing.T) {
	t.Parallel()
	c, m := sharedCluster(t), newMachine(t)
	plugin := m.script("plugin", `test -t 0 && test -t 2 || exit 1; echo "$KUBERNETES_EXEC_INFO" >info; echo Code: >&2; read -r code; `+
		reply(credential.V1, "$code"))
	m.write("query", c.query("command", plugin, "wait", "0", "include_credentials", "true").String())
	// As under Terraform, none of kubemint's own streams is the terminal.
	terminal := m.atTerminal("sh", "-c", "kubemint external <query >result 2>errors")
	eventually(t, "the prompt shows", func() bool { return strings.Contains(terminal.text(), "Code:") })
	must(terminal.WriteString("123456\n"))(t)
	check(t, terminal.wait())
	equal(t, "token", decode[query](t, contents(m.path("result")))["token"], "123456")
	contains(t, contents(m.path("info")), `"interactive":true`, c.Host())
}
