package hop_test

import (
	"crypto/rand"
	"net"
	"os"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/kubemint/kubemint/internal/base/spec"
	"github.com/kubemint/kubemint/internal/cluster/hop/hoptest"
	"github.com/kubemint/kubemint/internal/testutil"
)

func TestARecordedKeyKeyIsTheOnlyOneThatAnEmptyMachineAccepts(t *testing.T) {
	b := newBastion(t).Start()
	s := b.Spec().With(spec.Spec{"ssh_host_key": "", "ssh_accept_new": "true"})
	first := dialer(t, s, newEnv(t))
	testutil.Check(t, greet(t, first))
	if first.Accepted() != b.HostKey.Public {
		t.Fatalf("it has accepted %q", first.Accepted())
	}
	env := newEnv(t)
	same := dialer(t, s, env)
	same.RecordedKey = first.Accepted()
	testutil.Check(t, greet(t, same))

	b.Stop()
	b.HostKey = hoptest.NewKey(t)
	b.Start()
	later := dialer(t, s, newEnv(t))
	later.RecordedKey = first.Accepted()
	testutil.Fails(t, greet(t, later), 1, "has changed", "Terraform's state")
	// A recipe has no state to read, so the key must have reached the store.
	testutil.Fails(t, greet(t, dialer(t, s, env)), 1, "has changed")
}

func certify(t *testing.T, ca, key hoptest.Key, kind uint32, principal string) *ssh.Certificate {
	c := &ssh.Certificate{Key: key.PublicKey(), CertType: kind, ValidPrincipals: []string{principal}, ValidBefore: ssh.CertTimeInfinity}
	testutil.Check(t, c.SignCert(rand.Reader, ca))
	return c
}

func TestKnownHostsAreReadAsOpenSSHReadsThem(t *testing.T) {
	b, ca, other := newBastion(t), hoptest.NewKey(t), hoptest.NewKey(t).Public
	b.HostCertificate = testutil.Must(ssh.NewCertSigner(certify(t, ca, b.HostKey, ssh.HostCert, "localhost"), b.HostKey))(t)
	_, port, _ := net.SplitHostPort(b.Start().Address)
	lower, upper := "[localhost]:"+port+" ", "[LOCALHOST]:"+port+" "
	for _, c := range []struct{ file, acceptNew, want string }{
		{lower + other, "true", "has changed"},
		{upper + other, "true", "has changed"},
		{knownhosts.HashHostname(strings.TrimSpace(lower)) + " " + other, "true", "has changed"},
		{upper + b.HostKey.Public, "", ""},
		{"@cert-authority * " + ca.Public, "", ""},
		{"@cert-authority * " + other, "", "rules out"},
		{"localhost " + b.HostKey.Public, "", ""},
		{"localhost " + other, "", "is unknown"},
		{"localhost " + other, "true", ""},
		{"localhost " + b.HostKey.Public + "\n" + lower + other, "", "has changed"},
	} {
		env := newEnv(t)
		testutil.WriteFile(t, env.Abs(".ssh/known_hosts"), c.file+"\n")
		s := b.Spec().With(spec.Spec{"ssh_host": "admin@LocalHost:" + port, "ssh_host_key": "", "ssh_accept_new": c.acceptNew})
		err := greet(t, dialer(t, s, env))
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("with %q and ssh_accept_new %q: got %v, want %q", c.file, c.acceptNew, err, c.want)
		}
	}
}

func TestACertificateBesideTheKeyIsOffered(t *testing.T) {
	b, env := newBastion(t), newEnv(t)
	b.Admitted = certify(t, hoptest.NewKey(t), b.UserKey, ssh.UserCert, "admin")
	s := b.Start().Spec().With(spec.Spec{"ssh_private_key": "", "ssh_private_key_file": "key"})
	testutil.WriteFile(t, env.Abs("key"), b.UserKey.Private)
	testutil.WriteFile(t, env.Abs("key-cert.pub"), string(ssh.MarshalAuthorizedKey(b.Admitted)))
	testutil.Check(t, greet(t, dialer(t, s, env)))
	testutil.WriteFile(t, env.Abs("key-cert.pub"), b.UserKey.Public)
	testutil.Fails(t, greet(t, dialer(t, s, env)), 2, "key-cert.pub is not")
}

func TestAProxyCommandsErrorOnStdoutIsShown(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("it needs sh")
	}
	s := spec.Spec{
		"ssh_host": "a@i-0123", "ssh_private_key": hoptest.NewKey(t).Private,
		"ssh_proxy_command": `["/bin/sh", "-c", "head -n 1 >/dev/null; echo; echo TargetNotConnected: %h"]`,
	}
	testutil.Fails(t, greet(t, dialer(t, s, newEnv(t, "PATH="+os.Getenv("PATH")))), 1, "| TargetNotConnected: i-0123")
}
