package hop_test

import (
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/kubemint/kubemint/internal/base/diagnose"
	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/cluster/hop"
	"github.com/kubemint/kubemint/internal/cluster/hop/hoptest"
	"github.com/kubemint/kubemint/internal/cluster/kube"
	"github.com/kubemint/kubemint/internal/testutil"
)

// private is an address that only the bastion can resolve.
const private = "api.private.invalid:443"

func newBastion(t *testing.T) *hoptest.Bastion {
	listener := testutil.Must(net.Listen("tcp", "127.0.0.1:0"))(t)
	serve(t, listener, func(conn net.Conn) { _, _ = io.WriteString(conn, "hello") })
	return hoptest.New(t, map[string]string{private: listener.Addr().String()})
}

func serve(t *testing.T, listener net.Listener, handle func(net.Conn)) {
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			handle(conn)
			_ = conn.Close()
		}
	}()
}

func newEnv(t *testing.T, vars ...string) environ.Environment {
	home := t.TempDir()
	vars = append(vars, "HOME="+home, "USERPROFILE="+home, environ.CacheDirVar+"="+t.TempDir(), environ.StoreVar+"=file")
	return environ.Environment{Dir: home, Vars: vars}
}

func config(s spec.Spec, env environ.Environment) (*hop.Config, error) {
	s, err := spec.Schema{{Keys: hop.Keys}}.Parse(s)
	if err != nil {
		return nil, err
	}
	return hop.FromSpec(s, env)
}

func dialer(t *testing.T, s spec.Spec, env environ.Environment) *hop.Dialer {
	d := new(hop.Pool).Dialer(testutil.Must(config(s, env))(t))
	t.Cleanup(d.Close)
	return d
}

// greet returns nil if the private server's greeting came through.
func greet(t *testing.T, d *hop.Dialer) error {
	conn, err := d.DialContext(t.Context(), "tcp", private)
	if err != nil {
		return err
	}
	defer conn.Close()
	greeting, err := io.ReadAll(conn)
	if string(greeting) != "hello" {
		return fmt.Errorf("the greeting is %q: %w", greeting, err)
	}
	return nil
}

func TestConnectionsShareOneLoginWhichIsRenewed(t *testing.T) {
	b := newBastion(t).Start()
	d := dialer(t, b.Spec(), newEnv(t))
	greetAll := func() {
		var all sync.WaitGroup
		for range 20 {
			all.Go(func() {
				if err := greet(t, d); err != nil {
					t.Error(err)
				}
			})
		}
		all.Wait()
	}
	greetAll()
	b.Stop()
	time.AfterFunc(200*time.Millisecond, func() { b.Start() })
	greetAll()
	if got := b.Logins.Load(); got != 2 {
		t.Errorf("%d logins, want one before the restart and one after it", got)
	}
}

func TestEachFaultHasItsStage(t *testing.T) {
	other := hoptest.NewKey(t)
	for name, c := range map[string]struct {
		change  spec.Spec
		prepare func(*hoptest.Bastion)
		stage   hop.Stage
		text    string
		final   bool // waiting does not mend it
	}{
		"a public key": {change: spec.Spec{"ssh_private_key": other.Public}, stage: hop.Key, text: "public half", final: true},
		"no key":       {change: spec.Spec{"ssh_private_key": ""}, stage: hop.Key, text: "SSH_AUTH_SOCK", final: true},
		"no bastion": {change: spec.Spec{"ssh_host": fmt.Sprint("a@127.0.0.1:", testutil.FreePort())}, stage: hop.Connect,
			text: "not answer"},
		"another host key": {change: spec.Spec{"ssh_host_key": other.Public}, stage: hop.HostCheck, text: "has changed", final: true},
		"no host key":      {change: spec.Spec{"ssh_host_key": ""}, stage: hop.HostCheck, text: "is unknown", final: true},
		"another key":      {change: spec.Spec{"ssh_private_key": other.Private}, stage: hop.Login, text: "refused the user", final: true},
		"forbidden":        {prepare: func(b *hoptest.Bastion) { b.ForbidForwarding = true }, stage: hop.Forward, text: "forbids", final: true},
		"no route":         {prepare: func(b *hoptest.Bastion) { b.Routes = nil }, stage: hop.Reach, text: "cannot reach " + private},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBastion(t)
			if c.prepare != nil {
				c.prepare(b)
			}
			err := greet(t, dialer(t, b.Start().Spec().With(c.change), newEnv(t)))
			report := diagnose.Explain(err).String()
			if hop.FailedAt(err) != c.stage || kube.Refused(err) != c.final || !strings.Contains(report, c.text) {
				t.Fatalf("stage %d, final %t: %s", hop.FailedAt(err), kube.Refused(err), report)
			}
			if c.stage == hop.HostCheck && (b.Offers.Load() > 0 || !strings.Contains(report, ssh.FingerprintSHA256(b.HostKey.PublicKey()))) {
				t.Errorf("want the fingerprint and no key offered, got %d offers and %s", b.Offers.Load(), report)
			}
		})
	}
}

func TestABootingBastionMayRefuseTheKeyForAWhile(t *testing.T) {
	b := newBastion(t)
	d := dialer(t, b.Spec(), newEnv(t))
	testutil.Fails(t, greet(t, d), 1, "does not answer")
	b.UserKey = hoptest.NewKey(t)
	b.Start()
	err := greet(t, d)
	for hop.FailedAt(err) == hop.Connect {
		time.Sleep(50 * time.Millisecond)
		err = greet(t, d)
	}
	if hop.FailedAt(err) != hop.Login || kube.Refused(err) {
		t.Errorf("want a failed login that is worth waiting on, got %v", err)
	}
}

func TestAcceptNewRefusesALaterChange(t *testing.T) {
	b, env := newBastion(t).Start(), newEnv(t)
	s := b.Spec().With(spec.Spec{"ssh_host_key": "", "ssh_accept_new": "true"})
	testutil.Check(t, greet(t, dialer(t, s, env)))
	testutil.Check(t, greet(t, dialer(t, s, env)))
	b.Stop()
	b.HostKey = hoptest.NewKey(t)
	b.Start()
	testutil.Fails(t, greet(t, dialer(t, s, env)), 1, "has changed", "the first contact", "delete ")

	accepted := testutil.Must(filepath.Glob(filepath.Join(env.Vars.Get(environ.CacheDirVar), "host-keys", "*.json")))(t)[0]
	for content, want := range map[string]string{"{": "is damaged", `{"version": 2}`: "newer kubemint"} {
		testutil.WriteFile(t, accepted, content)
		testutil.Fails(t, greet(t, dialer(t, s, env)), 1, want)
	}
	testutil.WriteFile(t, accepted, fmt.Sprintf(`{"version": 1, "host": %q, "key": %q}`, b.Address, b.HostKey.Public))
	testutil.Check(t, greet(t, dialer(t, s, env)))
}

func TestKnownHosts(t *testing.T) {
	b := newBastion(t).Start()
	host, other := knownhosts.Normalize(b.Address), hoptest.NewKey(t).Public
	for content, want := range map[string]string{
		host + " " + b.HostKey.Public:                          "",
		knownhosts.HashHostname(host) + " " + b.HostKey.Public: "",
		host + " " + other:                                     "has changed",
		"@revoked * " + b.HostKey.Public:                       "rules out",
	} {
		env := newEnv(t)
		testutil.WriteFile(t, env.Abs(".ssh/known_hosts"), content+"\n")
		// The file is asked first, so ssh_accept_new overrules none of it.
		err := greet(t, dialer(t, b.Spec().With(spec.Spec{"ssh_host_key": "", "ssh_accept_new": "true"}), env))
		if want == "" {
			testutil.Check(t, err)
		} else {
			testutil.Fails(t, err, 1, want)
		}
	}
}

func TestAKeyFromAFileOrTheAgent(t *testing.T) {
	b := newBastion(t).Start()
	dir := testutil.Must(os.MkdirTemp("", ""))(t) // short enough for a socket
	defer os.RemoveAll(dir)
	keys, socket := agent.NewKeyring(), filepath.Join(dir, "agent")
	for range 7 { // more than a server lets one connection try
		testutil.Check(t, keys.Add(agent.AddedKey{PrivateKey: hoptest.NewKey(t).Raw}))
	}
	testutil.Check(t, keys.Add(agent.AddedKey{PrivateKey: b.UserKey.Raw}))
	serve(t, testutil.Must(net.Listen("unix", socket))(t), func(conn net.Conn) { _ = agent.ServeAgent(keys, conn) })
	env, s := newEnv(t, "SSH_AUTH_SOCK="+socket), b.Spec().With(spec.Spec{"ssh_private_key": ""})
	testutil.Check(t, greet(t, dialer(t, s, env)))

	encrypted := testutil.Must(ssh.MarshalPrivateKeyWithPassphrase(b.UserKey.Raw, "", []byte("right")))(t)
	s["ssh_private_key_file"] = testutil.WriteFile(t, env.Abs("key"), string(pem.EncodeToMemory(encrypted)))
	// The agent holds the right key, and must not stand in for one that was named.
	testutil.Fails(t, greet(t, dialer(t, s, env)), 2, "is encrypted")
	testutil.Fails(t, greet(t, dialer(t, s.With(spec.Spec{"ssh_private_key_passphrase": "wrong"}), env)), 2, "does not open")
	testutil.Check(t, greet(t, dialer(t, s.With(spec.Spec{"ssh_private_key_passphrase": "right"}), env)))
}

func TestBadKeysAreRefusedWithoutContact(t *testing.T) {
	for want, s := range map[string]spec.Spec{
		"without ssh_host":        {"ssh_accept_new": "true"},
		"[user@]host[:port]":      {"ssh_host": "a@-oProxyCommand=x"},
		"such as ubuntu@":         {"ssh_host": "a@b:70000"},
		"not its fingerprint":     {"ssh_host": "a@b", "ssh_host_key": "SHA256:abc"},
		"Keep ssh_host_key alone": {"ssh_host": "a@b", "ssh_host_key": hoptest.NewKey(t).Public, "ssh_accept_new": "true"},
	} {
		_, err := config(s, newEnv(t))
		testutil.Fails(t, err, 2, want)
	}
}
