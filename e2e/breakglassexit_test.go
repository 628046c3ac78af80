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
		r := seededRig(t, engine)
		before := r.stored()
		r.inside("exit 7").fails(7, "no resource changed")
		r.expectLeft("null")

		for suspend, sig := range map[string]syscall.Signal{"false": syscall.SIGINT, "true": syscall.SIGTERM, "null": syscall.SIGHUP} {
			r.setSpec(`{"suspend": %s}`, suspend)
			j, _ := r.enter(stay)
			equal(t, "the object inside", r.standing(), "true held")
			j.signal(sig).wait().fails(128 + int(sig))
			r.expectLeft(suspend)
		}
		r.expectStored(before)

		for suspend, resource := range map[string]string{"false": "a", "true": "b"} {
			r.setSpec(`{"suspend": %s}`, suspend)
			j, _ := r.enter(engine + " state rm terraform_data." + resource + "; " + stay)
			j.kill()
			equal(t, "work folders after a kill", len(r.workFolders()), 1)
			r.runPrinted(r.inside("true").fails(1, "is held by admin-ada").stderr, "--resume").fails(0, "removed terraform_data."+resource)
			r.expectLeft(suspend)
		}
		equal(t, "resources", r.resources("tfstate-default-app"), nil)
		r.setSpec(`{"suspend": true}`)
		r.glass("--resume").fails(0, "nobody holds")
		r.expectLeft("true")
	})
}

// While init runs, kubemint itself holds the state's lock.
func TestGlassEndedDuringInitFreesItsOwnLock(t *testing.T) {
	t.Parallel()
	r := seededRig(t, "terraform")
	before := r.stored()
	r.m.in("bin").script("terraform", stay)
	slow := r.with("PATH=" + r.m.path("bin") + ":" + os.Getenv("PATH"))
	for _, sig := range []syscall.Signal{syscall.SIGINT, syscall.SIGHUP, syscall.SIGKILL} {
		j, _ := slow.enter("true")
		contains(t, r.lockHolder(), "kubemint-")
		if sig == syscall.SIGKILL {
			j.kill()
			r.glass("--resume").ok()
		} else {
			j.signal(sig).wait().fails(1, "interrupted")
		}
		equal(t, "the lock", r.lockHolder(), "")
		r.expectLeft("null")
	}
	r.m.write("checkout/broken.tf", `module "m" { source = "./absent" }`)
	r.inside("true").fails(1, "terraform init failed", "Unreadable module directory", "resumed")
	equal(t, "the lock", r.lockHolder(), "")
	r.expectStored(before)
}

func TestGlassSurvivesAReaderThatLeaves(t *testing.T) {
	t.Parallel()
	r := seededRig(t, "tofu")
	r = r.with("KUBECONFIG=", "KUBEMINT_SPEC="+r.query("token", r.token("admin-ada")).String())
	r.m.run("sh", append([]string{"-c", `kubemint "$@" 2>&1 | sed '/suspended/q'`, "sh"}, r.args("--source-dir=checkout", "--", "touch", r.m.path("ran"))...)...).ok()
	equal(t, "the command ran", exists(r.m.path("ran")), true)
	equal(t, "inline secrets left", filesUnder(filepath.Join(r.m.cache(), "secrets")), nil)
	r.expectLeft("null")
}

func TestGlassWaitsForAnEngineThatOutlivesTheCommand(t *testing.T) {
	t.Parallel()
	r := seededRig(t, "terraform")
	r.m.write("checkout/slow.tf", fmt.Sprintf("resource \"terraform_data\" \"slow\" {\nprovisioner \"local-exec\" { command = %q }\n}", stay))
	j, leave := r.enter(`terraform apply -auto-approve >/dev/null 2>&1 & while [ ! -e "$MARK" ]; do sleep 0.05; done`)
	j.untilItSays("something that was started inside still runs")
	j.signal(syscall.SIGINT).wait().fails(1, "may still be suspended", "--resume")
	equal(t, "the object", r.standing(), "true held")

	j = r.m.start("", "kubemint", r.args("--resume")...)
	j.untilItSays("something that was started inside still runs")
	leave()
	j.wait().fails(0, "added terraform_data.slow")
	r.expectLeft("null")
}

func TestGlassAfterALostConnection(t *testing.T) {
	t.Parallel()
	r := seededRig(t, "tofu")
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
		if server, err := net.Dial("tcp", r.Address()); err == nil {
			defer server.Close()
			if !refuse {
				go func() { _, _ = io.Copy(conn, server) }()
				_, _ = io.Copy(server, conn)
			}
		}
	})
	r.m.write("token", r.token("admin-ada"))
	j, leave := r.enter("tofu state rm terraform_data.a; "+stay, "--host", hop, "--cluster-ca-certificate", r.CA.Certificate, "--token-file", "token", "--wait", "0")
	setCut(true)
	leave()
	out := j.wait().fails(1, "may still be suspended")
	equal(t, "work folders", r.workFolders(), nil)
	equal(t, "the object", r.standing(), "true held")
	setCut(false)
	r.runPrinted(out.stderr, "--resume").fails(0, "removed terraform_data.a")
	r.expectLeft("null")
}

func TestGlassKeepsAStateThatTheEngineCouldNotStore(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		r := seededRig(t, engine)
		r.m.write("checkout/new.tf", `resource "terraform_data" "new" {}`)
		j, leave := r.enter(stay + "; " + engine + " apply -auto-approve")
		r.do(http.MethodPatch, statePath, `{"immutable": true}`)
		leave()
		out := j.wait().fails(1, "stays suspended: the backend lacks what the engine failed to store")
		equal(t, "work folders", r.workFolders(), nil)
		r.glass("--resume").fails(1, "stays suspended")

		_, advice, _ := strings.Cut(out.stderr, "To mend")
		r.runPrinted(advice, "--restore").fails(1, "immutable", "stays suspended")
		equal(t, "the object", r.standing(), "true held")
		r.do(http.MethodDelete, statePath, "")
		r.runPrinted(advice, "--restore").ok()
		r.expectLeft("null")
		r.inside(engine + " plan -detailed-exitcode").ok()
	})
}

func TestGlassAtATerminal(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		r := seededRig(t, engine).with("SHELL=" + must(exec.LookPath("bash"))(t))
		r.m.write(filepath.Join(r.m.home, ".bashrc"), "PS1='mine> '")
		var terminal console
		shows := func(text string) {
			t.Helper()
			eventually(t, "the terminal shows "+text, func() bool { return strings.Contains(terminal.text(), text) })
		}
		start := func() {
			terminal = r.m.atTerminal("kubemint", r.args("--source-dir=checkout")...)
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
		equal(t, "the object after Ctrl-C inside", r.standing(), "true held")
		typed("exit 3\n")
		equal(t, "the ending", fmt.Sprint(terminal.wait()), "exit status 3")
		shows("removed terraform_data.a")
		r.expectLeft("null")

		// The terminal closes once our read of it has returned.
		start()
		typed("while echo; do sleep 0.1; done\n")
		check(t, terminal.Close())
		_ = terminal.wait()
		r.expectLeft("null")

		start()
		check(t, syscall.Kill(decode[struct{ PID int }](t, r.object().Metadata.Annotations[holdKey]).PID, syscall.SIGTERM))
		equal(t, "the ending", fmt.Sprint(terminal.wait()), "exit status 129")
		r.expectLeft("null")
		equal(t, "resources", r.resources("tfstate-default-app"), []string{"b"})
	})
}
