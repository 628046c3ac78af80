//go:build unix

package e2e

import (
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/kubemint/kubemint/internal/cluster/hop/hoptest"
	"github.com/kubemint/kubemint/internal/testutil"
)

// A bastion is OpenSSH's sshd, and a network namespace that reaches nothing else.
// Two socats carry its port into the namespace, through a socket in the file system.
type bastion struct {
	t                testing.TB
	outside, inside  machine
	hostKey, userKey hoptest.Key
	port             int
	holder           int // the process that keeps the namespace alive
	running          []*job
}

// newBastion returns one that has not started.
func newBastion(t testing.TB) *bastion {
	b := &bastion{t: t, outside: newMachine(t), hostKey: hoptest.NewKey(t), userKey: hoptest.NewKey(t), port: testutil.FreePort()}
	holder := b.outside.start("", "unshare", "--map-root-user", "--net", "sh", "-ec", "ip link set lo up; echo up; exec sleep 1h")
	holder.until("the namespace exists", func() bool { return holder.stdout.String() != "" })
	b.holder = holder.cmd.Process.Pid
	b.inside = b.isolate(b.outside)
	t.Cleanup(b.stop)
	return b
}

// isolate moves a machine's commands into the namespace.
func (b *bastion) isolate(m machine) machine {
	m.launcher = []string{"nsenter", "--target", strconv.Itoa(b.holder), "--user", "--net", "--preserve-credentials"}
	return m
}

func (b *bastion) login() string {
	return fmt.Sprint(must(user.Current())(b.t).Username, "@127.0.0.1:", b.port)
}

func (b *bastion) socket() string { return filepath.Join(b.outside.home, "socket") }

func (b *bastion) log() string { return contents(b.outside.path("log")) }

// start takes lines of sshd_config.
func (b *bastion) start(settings ...string) *bastion {
	m := b.outside
	if os.Geteuid() == 0 {
		check(b.t, os.MkdirAll("/run/sshd", 0o755)) // sshd's empty chroot, which its service would make
	}
	config := m.write("sshd_config", strings.Join(append(settings,
		fmt.Sprint("ListenAddress 127.0.0.1:", b.port), "HostKey "+m.write("host_key", b.hostKey.Private),
		"AuthorizedKeysFile "+m.write("authorized_keys", b.userKey.Public),
		"StrictModes no", "PasswordAuthentication no", "KbdInteractiveAuthentication no", "PidFile none", "LogLevel VERBOSE"), "\n"))
	m.write("log", "")
	sshd := m.start("", "/usr/sbin/sshd", "-D", "-f", config, "-E", m.path("log"))
	sshd.until("sshd listens", func() bool { return strings.Contains(b.log(), "Server listening") })
	b.running = []*job{
		sshd,
		m.start("", "socat", "-d", "-d", "UNIX-LISTEN:"+b.socket()+",fork,unlink-early", fmt.Sprint("TCP:127.0.0.1:", b.port)),
		b.inside.start("", "socat", "-d", "-d", fmt.Sprintf("TCP-LISTEN:%d,bind=127.0.0.1,fork,reuseaddr", b.port), "UNIX:"+b.socket()),
	}
	for _, socat := range b.running[1:] {
		socat.untilItSays("listening on")
	}
	return b
}

// stop cuts the open connections too, as a reboot would.
func (b *bastion) stop() {
	for _, j := range b.running {
		_ = syscall.Kill(-j.cmd.Process.Pid, syscall.SIGKILL)
		j.wait()
	}
	b.running = nil
}

// commandLines returns those of the processes in the namespace, less the bastion's own.
func (b *bastion) commandLines() (lines []string) {
	ours := must(os.Readlink(fmt.Sprintf("/proc/%d/ns/net", b.holder)))(b.t)
	for _, process := range must(filepath.Glob("/proc/[0-9]*"))(b.t) {
		namespace, _ := os.Readlink(process + "/ns/net")
		words := strings.Split(contents(process+"/cmdline"), "\x00")
		if namespace == ours && len(words) > 1 && !slices.Contains([]string{"1h", "-d"}, words[1]) {
			lines = append(lines, strings.Join(words, " "))
		}
	}
	return lines
}

func (b *bastion) expectNothingLeft() {
	b.t.Helper()
	eventually(b.t, "no process is left", func() bool { return len(b.commandLines()) == 0 })
	equal(b.t, "listening ports", len(strings.Split(b.inside.run("ss", "-Hltn").ok(), "\n")), 1)
}

// secret is the line of the private key that holds its secret half.
func (b *bastion) secret() string { return strings.Split(b.userKey.Private, "\n")[3] }
