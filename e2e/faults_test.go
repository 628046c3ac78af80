//go:build unix

package e2e

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/base/proc"
)

func TestARevokedCredentialHeals(t *testing.T) {
	t.Parallel()
	c, m := sharedCluster(t), newMachine(t)
	account := func() { c.do(http.MethodPost, "/api/v1/NS/serviceaccounts", `{"metadata": {"name": "app"}}`) }
	mints := func() (n int) {
		for _, r := range must(c.Audit())(t) {
			if strings.HasSuffix(r.RequestURI, c.namespace+"/serviceaccounts/app/token") {
				n++
			}
		}
		return n
	}
	account()
	path := m.external(c.query("token", c.token("admin"), "service_account", c.namespace+"/app")).result()["kubeconfig_path"]
	for range 5 {
		m.whoami(path).ok()
	}
	equal(t, "mints for ordinary calls", mints(), 1)

	c.do(http.MethodDelete, "/api/v1/NS/serviceaccounts/app", "")
	account()
	// The server goes on accepting the old token for a few seconds.
	eventually(t, "the old token is refused", func() bool {
		time.Sleep(500 * time.Millisecond)
		return m.whoami(path).code != 0 || mints() > 1
	})
	contains(t, m.whoami(path).ok(), c.namespace+":app")
	equal(t, "mints", mints(), 2)
}

func TestAClusterThatRefusesAllCausesNoLoop(t *testing.T) {
	t.Parallel()
	c, m := sharedCluster(t), newMachine(t)
	plugin := m.script("plugin", "echo >>mints; "+reply(credential.V1, "unknown-$$"))
	path, started := m.external(c.query("command", plugin, "wait", "0", "cache_files", `["plugin"]`)).result()["kubeconfig_path"], time.Now()
	for range 10 {
		m.run("kubectl", "--kubeconfig="+path, "get", "--raw=/api").fails(1, "logged in")
	}
	if mints, most := lines(m.path("mints")), 2+int(time.Since(started)/(10*time.Second)); mints < 2 || mints > most {
		t.Errorf("%d mints, want 2 to %d", mints, most)
	}
}

func TestAThousandKillsTearNothing(t *testing.T) {
	t.Parallel()
	token, asked := strings.Repeat("0123456789abcdef", 4096), make(chan struct{}, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		asked <- struct{}{}
		respond(w, http.StatusCreated, object{"token": token, "expires": time.Now().Add(time.Hour)})
	}))
	defer server.Close()
	m, binary := newMachine(t), staticBinary(t)
	m = m.with("KEY=key", "KUBEMINT_LOG="+m.path("log"))
	start := func() *job {
		return m.start("", binary, "credential", "--infra-url="+server.URL, "--access-key-env=KEY")
	}
	await := func() {
		select {
		case <-asked:
		case <-time.After(time.Minute):
			t.Fatal("nobody asked for a token")
		}
	}
	first := start()
	await()
	first.wait().ok()
	entry := must(filepath.Glob(filepath.Join(m.cache(), "credentials", "*.json")))(t)[0]

	// The span of the delays follows the machine's speed, so that kills come on both sides of the rename.
	random, span, early, late := rand.New(rand.NewPCG(7, 8)), 4*time.Millisecond, 0, 0
	for early+late < 1000 {
		check(t, os.Remove(entry))
		j := start()
		await()
		time.Sleep(time.Duration(random.Int64N(int64(span))))
		_ = j.cmd.Process.Signal(syscall.SIGKILL)
		killed, saved := j.wait().code != 0, exists(entry)
		switch {
		case !saved:
			early, span = early+1, span*51/50
		case killed:
			late, span = late+1, span*49/50
		default:
			span = span * 9 / 10
		}
		next := start()
		if !saved {
			await()
		}
		if next.wait().token() != token {
			t.Fatal("the next call gave another token")
		}
	}
	t.Logf("%d kills before the entry was in place and %d after, leaving %d temporary files", early, late,
		len(must(filepath.Glob(filepath.Join(m.cache(), "credentials", ".*.tmp*")))(t)))
	lacks(t, "the log", contents(m.path("log")), "damaged")
	if late == 0 {
		t.Error("no kill came after the entry was in place")
	}
}

func TestAFullDiskDoesNoHarm(t *testing.T) {
	t.Parallel()
	d := newDesk(t).ownIssuer()
	// With this limit, every write to a file fails as on a full disk.
	full := func(m machine, stdin string, args ...string) outcome {
		return m.input(stdin, "/bin/sh", append([]string{"-c", `ulimit -f 0; exec "$0" "$@"`, kubemintPath()}, args...)...)
	}
	robot := d.with("KUBEMINT_SPEC=" + d.q.with("client_id", "sid1", "client_secret", "verysecret").String())
	contains(t, full(robot, "", "credential").fails(0, "not cached").stdout, `"token"`)
	cached := robot.run("kubemint", "credential").token()
	equal(t, "the cached token", full(robot.with(asking(credential.V1)), "", "credential").token(), cached)

	q := d.q.with("refresh_token", d.refreshToken("id1"), "wait", "0")
	path := d.external(q).result()["kubeconfig_path"]
	before := contents(path)
	full(d.machine, q.String(), "external").fails(1, "cannot store")
	equal(t, "the kubeconfig", contents(path), before)
	full(d.with("KUBEMINT_SPEC="+q.String()), "", "credential").fails(1, "cannot store the sign-in")
	equal(t, "refreshes", d.Refreshes.Load(), 0)
	d.mint(q).token()
	equal(t, "temporary files", must(filepath.Glob(filepath.Join(d.cache(), "*", ".*.tmp*")))(t), nil)
}

func TestAnUnsafeCacheIsRefused(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct{ script, says string }{
		"a writable cache":  {`chmod 777 .`, "others can write"},
		"a writable folder": {`chmod o+w credentials secrets`, "others can write"},
		"a linked folder":   {`for d in credentials secrets; do mv $d "$0/$d"; ln -s "$0/$d" $d; done`, "is a link"},
		"a linked entry":    {`for f in */*.json; do mv $f "$0"; ln -s "$0/${f#*/}" $f; ln -s "$0/victim" $f.lock; done`, "is a link"},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t)
			plugin, outside := m.script("plugin", reply(credential.V1, "token-$$")), m.in("outside").dir
			planted := m.wrap(plugin).token()
			recipe := decode[[]string](t, m.external(query{"host": "127.0.0.1:1", "token": "inline", "wait": "0"}).result()["exec_args"])
			m.in(m.cache()).run("sh", "-ec", tc.script, outside).ok()
			before := filesUnder(outside)

			if m.wrap(plugin).fails(0, "minting without a cache", tc.says).token() == planted {
				t.Error("the planted credential was served")
			}
			m.run("kubemint", recipe...).fails(1, tc.says)
			m.run("kubemint", "logout")
			equal(t, "the files outside", filesUnder(outside), before)
		})
	}
}

func TestAKilledRunsFilesArePruned(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	tmp := m.in("tmp")
	m = m.with("TMPDIR="+tmp.dir, "KUBEMINT_SPEC="+query{"host": "127.0.0.1:1", "token": "inline", "wait": "0"}.String())
	foreign := tmp.write("kubemint-run-mine/notes", "")
	mark := func(kubeconfig string) string { return filepath.Join(filepath.Dir(kubeconfig), ".kubeconfig.borrowed") }
	begin := func(name string) (*job, string) {
		j := m.with("KUBEMINT_SPEC="+query{"host": "127.0.0.1:1", "token": name, "wait": "0"}.String()).start("", "kubemint", "run", "--", "sh",
			"-c", `trap "" TERM; echo $KUBECONFIG; exec sleep 300 >&- 2>&-`)
		eventually(t, "the command starts", func() bool {
			path, printed := strings.CutSuffix(j.stdout.String(), "\n")
			return printed && lines(mark(path)) == 1
		})
		return j, strings.TrimSpace(j.stdout.String())
	}
	other, live := begin("live")
	defer func() {
		_ = syscall.Kill(decode[proc.ID](t, contents(mark(live))).PID, syscall.SIGKILL)
		other.wait()
	}()
	killed, orphan := begin("killed")
	check(t, killed.cmd.Process.Kill())
	killed.wait()
	m.run("kubemint", "run", "--", "true").ok()
	equal(t, "the file of a command that outlives kubemint is there", exists(orphan), true)

	child := decode[proc.ID](t, contents(mark(orphan)))
	check(t, syscall.Kill(child.PID, syscall.SIGKILL))
	eventually(t, "the command ends", func() bool { return !child.Alive() })
	m.run("kubemint", "run", "--", "true").ok()
	equal(t, "the orphan's folder, the live kubeconfig and the foreign file",
		fmt.Sprint(exists(filepath.Dir(orphan)), exists(live), exists(foreign)), "false true true")
	equal(t, "secrets left", len(must(filepath.Glob(filepath.Join(m.cache(), "secrets", "*.json")))(t)), 1)
}
