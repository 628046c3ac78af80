//go:build unix

package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
)

func TestGlassPutsSuspendBackOnEveryExit(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		s := seededStage(t, engine)
		before := s.stored()
		s.inside("exit 7").fails(7, "no resource changed")
		s.expectLeft("null")

		for suspend, sig := range map[string]syscall.Signal{"false": syscall.SIGINT, "true": syscall.SIGTERM, "null": syscall.SIGHUP} {
			s.setSpec(`{"suspend": %s}`, suspend)
			j, _ := s.enter(stay)
			equal(t, "the object inside", s.standing(), "true held")
			j.signal(sig).wait().fails(128 + int(sig))
			s.expectLeft(suspend)
		}
		s.expectStored(before)

		for suspend, resource := range map[string]string{"false": "a", "true": "b"} {
			s.setSpec(`{"suspend": %s}`, suspend)
			j, _ := s.enter(engine + " state rm terraform_data." + resource + "; " + stay)
			j.kill()
			equal(t, "work folders after a kill", len(s.workFolders()), 1)
			s.runPrinted(s.inside("true").fails(1, "is held by admin-ada").stderr, "--resume").fails(0, "removed terraform_data."+resource)
			s.expectLeft(suspend)
		}
		equal(t, "resources", s.resources("tfstate-default-app"), nil)
		s.setSpec(`{"suspend": true}`)
		s.glass("--resume").fails(0, "nobody holds")
		s.expectLeft("true")
	})
}

// While init runs, kubemint itself holds the state's lock.
func TestGlassEndedDuringInitFreesItsOwnLock(t *testing.T) {
	t.Parallel()
	s := seededStage(t, "terraform")
	before := s.stored()
	s.m.in("bin").script("terraform", `[ "$1" = init ] || exit 1; `+stay)
	slow := s.with("PATH=" + s.m.path("bin") + ":" + os.Getenv("PATH"))
	for _, sig := range []syscall.Signal{syscall.SIGINT, syscall.SIGHUP, syscall.SIGKILL} {
		j, _ := slow.enter("true")
		contains(t, s.lockHolder(), "kubemint-")
		if sig == syscall.SIGKILL {
			j.kill()
			s.glass("--resume").ok()
		} else {
			j.signal(sig).wait().fails(1, "interrupted")
		}
		equal(t, "the lock", s.lockHolder(), "")
		s.expectLeft("null")
	}
	s.with("TF_CLI_ARGS_init=-no-such-flag").inside("true").fails(1, "terraform init failed", "resumed")
	equal(t, "the lock", s.lockHolder(), "")
	s.expectStored(before)
}

func TestGlassSurvivesAReaderThatLeaves(t *testing.T) {
	t.Parallel()
	s := seededStage(t, "tofu")
	s = s.with("KUBECONFIG=", "KUBEMINT_SPEC="+s.query("token", s.token("admin-ada")).String())
	s.m.run("sh", append([]string{"-c", `kubemint "$@" 2>&1 | sed '/suspended/q'`, "sh"},
		s.args("--source-dir=checkout", "--", "touch", s.m.path("ran"))...)...).ok()
	equal(t, "the command ran", exists(s.m.path("ran")), true)
	equal(t, "inline secrets left", filesUnder(filepath.Join(s.m.cache(), "secrets")), nil)
	s.expectLeft("null")
}

func TestGlassWaitsForAnEngineThatOutlivesTheCommand(t *testing.T) {
	t.Parallel()
	s := seededStage(t, "terraform")
	s = s.with("KUBECONFIG=", "KUBEMINT_SPEC="+s.query("token", s.token("admin-ada")).String())
	secrets := filepath.Join(s.m.cache(), "secrets")
	s.m.write("checkout/slow.tf", fmt.Sprintf("resource \"terraform_data\" \"slow\" {\nprovisioner \"local-exec\" { command = %q }\n}", stay))
	j, leave := s.enter(`terraform apply -auto-approve >/dev/null 2>&1 & while [ ! -e "$MARK" ]; do sleep 0.05; done`)
	j.untilItSays("something that was started inside still runs")
	j.signal(syscall.SIGINT).wait().fails(1, "may still be suspended", "--resume")
	equal(t, "the object", s.standing(), "true held")
	equal(t, "the engine can still get its credential", len(filesUnder(secrets)) > 0, true)

	j = s.m.start("", "kubemint", s.args("--resume")...)
	j.untilItSays("something that was started inside still runs")
	leave()
	j.wait().fails(0, "added terraform_data.slow")
	s.expectLeft("null")

	j, _ = s.enter(stay)
	j.kill()
	s.glass("--resume").ok()
	equal(t, "inline secrets left after a kill", filesUnder(secrets), nil)
}

func TestGlassAfterALostConnection(t *testing.T) {
	t.Parallel()
	s := seededStage(t, "tofu")
	var mu sync.Mutex
	var open []net.Conn
	cut := false
	setCut := func(to bool) {
		mu.Lock()
		defer mu.Unlock()
		for _, conn := range open {
			_ = conn.Close()
		}
		open, cut = nil, to
	}
	hop := serve(t, func(conn *net.TCPConn) {
		mu.Lock()
		refuse := cut
		open = append(open, conn)
		mu.Unlock()
		if server, err := net.Dial("tcp", s.Address()); err == nil {
			defer server.Close()
			if !refuse {
				go func() { _, _ = io.Copy(conn, server) }()
				_, _ = io.Copy(server, conn)
			}
		}
	})
	s.m.write("token", s.token("admin-ada"))
	j, leave := s.enter("tofu state rm terraform_data.a; "+stay, "--host", hop, "--cluster-ca-certificate", s.CA.Certificate,
		"--token-file", "token", "--wait", "0")
	setCut(true)
	leave()
	out := j.wait().fails(1, "may still be suspended")
	equal(t, "work folders", s.workFolders(), nil)
	equal(t, "the object", s.standing(), "true held")
	setCut(false)
	s.runPrinted(out.stderr, "--resume").fails(0, "removed terraform_data.a")
	s.expectLeft("null")
}

func TestGlassKeepsAStateThatTheEngineCouldNotStore(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		s := seededStage(t, engine)
		s.m.write("checkout/new.tf", `resource "terraform_data" "new" {}`)
		j, leave := s.enter(stay + "; " + engine + " apply -auto-approve")
		s.do(http.MethodPatch, statePath, `{"immutable": true}`)
		leave()
		out := j.wait().fails(1, "stays suspended: the backend lacks what the engine failed to store")
		equal(t, "work folders", s.workFolders(), nil)
		// As when the engine lost the cluster.
		s.setLock("dead")
		_, unlock, _ := strings.Cut(s.glass("--resume").fails(1, "stays suspended").stderr, "free it with:\n")
		unlock, _, _ = strings.Cut(unlock, "\n")
		s.setLock("alive")
		s.m.run("sh", "-c", unlock).fails(1)
		s.setLock("dead")
		s.m.run("sh", "-c", unlock).ok()

		_, advice, _ := strings.Cut(out.stderr, "To fix")
		s.runPrinted(advice, "--restore").fails(1, "immutable", "stays suspended")
		equal(t, "the object", s.standing(), "true held")
		s.do(http.MethodDelete, statePath, "")
		s.runPrinted(advice, "--restore").ok()
		s.expectLeft("null")
		s.inside(engine + " plan -detailed-exitcode").ok()
	})
}

func TestGlassAtATerminal(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		s := seededStage(t, engine).with("SHELL=" + must(exec.LookPath("bash"))(t))
		s.m.write(filepath.Join(s.m.home, ".bashrc"), "PS1='mine> '")
		var terminal console
		shows := func(text string) {
			t.Helper()
			eventually(t, "the terminal shows "+text, func() bool { return strings.Contains(terminal.text(), text) })
		}
		start := func() {
			terminal = s.m.atTerminal("kubemint", s.args("--source-dir=checkout")...)
			shows("mine> ")
		}
		typed := func(text string) { must(terminal.WriteString(text))(t) }

		start()
		typed("sh -c 'echo nap$((1+1)); exec sleep 300'\n")
		shows("nap2")
		typed("\x03")
		shows("^C")
		typed(engine + " state rm terraform_data.a\n")
		shows("Successfully removed")
		equal(t, "the object after Ctrl-C inside", s.standing(), "true held")
		typed("exit 3\n")
		equal(t, "the ending", fmt.Sprint(terminal.wait()), "exit status 3")
		shows("removed terraform_data.a")
		s.expectLeft("null")

		// The terminal closes once our read of it has returned.
		start()
		typed("while echo; do sleep 0.1; done\n")
		check(t, terminal.Close())
		_ = terminal.wait()
		s.expectLeft("null")

		start()
		check(t, syscall.Kill(decode[struct{ PID int }](t, s.object().Metadata.Annotations[holdKey]).PID, syscall.SIGTERM))
		equal(t, "the ending", fmt.Sprint(terminal.wait()), "exit status 129")
		s.expectLeft("null")
		equal(t, "resources", s.resources("tfstate-default-app"), []string{"b"})
	})
}
