package tunnel

import (
	"io"
	"maps"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubemint/kubemint/internal/base/environ"
	"github.com/kubemint/kubemint/internal/cluster/access"
	"github.com/kubemint/kubemint/internal/serve/daemon"
	"github.com/kubemint/kubemint/internal/testutil/kubetest"
)

type keys = map[string]string

// open returns a tunnel to svc/db on a machine with this home folder.
func open(t *testing.T, home string, changes keys) *Tunnel {
	t.Helper()
	raw := keys{"host": "https://127.0.0.1:1", "token": "made-up", "target": "svc/db", "port": "5432"}
	maps.Copy(raw, changes)
	s, err := Schema.Parse(raw)
	if err != nil {
		t.Fatal(err)
	}
	// A cloud's SDK reads the process's own variables.
	t.Setenv("HOME", home)
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", filepath.Join(home, "credentials"))
	vars := append(os.Environ(), environ.CacheDirVar+"="+home, environ.StoreVar+"=none")
	tunnel, err := Open(t.Context(), access.Request{Spec: s, Env: environ.Environment{Dir: home, Vars: vars}})
	if err != nil {
		t.Fatal(err)
	}
	return tunnel
}

func TestWhatSharesATunnelAndItsPort(t *testing.T) {
	home := t.TempDir()
	base := open(t, home, nil).config()
	// Saved plans hold the port that the first release derived.
	if base.Port != (daemon.Port{Number: 26292}) {
		t.Errorf("the derived port is %v", base.Port)
	}
	for _, c := range []struct {
		changes          keys
		sameID, samePort bool
	}{
		{keys{"target": "service/db", "wait": "0", "connection_wait": "5s"}, true, true},
		{keys{"token": "rotated"}, false, true},
		{keys{"allow_unready": "true"}, false, true},
		{keys{"port": "5433"}, false, false},
		{keys{"local_port": "26292"}, true, false},
	} {
		other := open(t, home, c.changes).config()
		if other.ID == base.ID != c.sameID || other.Port == base.Port != c.samePort {
			t.Errorf("%v: the same ID is %t, and the port is %v", c.changes, other.ID == base.ID, other.Port)
		}
	}
}

func TestAChangedCloudFileKeepsTheTunnelButNotItsCredential(t *testing.T) {
	home := t.TempDir()
	withKey := func(id string) daemon.Config {
		text := "[default]\naws_access_key_id = " + id + "\naws_secret_access_key = made-up\n"
		if err := os.WriteFile(filepath.Join(home, "credentials"), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return open(t, home, keys{"token": "", "source": "eks", "cluster_name": "prod", "region": "eu-west-1", "insecure": "true"}).config()
	}
	before, after := withKey("FIRST"), withKey("SECOND")
	if before.ID != after.ID || before.CredentialKey == after.CredentialKey {
		t.Errorf("the same ID is %t, and the same key is %t", before.ID == after.ID, before.CredentialKey == after.CredentialKey)
	}
}

func TestListenHonoursWait(t *testing.T) {
	server := httptest.NewTLSServer(new(kubetest.Objects))
	defer server.Close()
	cluster := keys{"host": server.URL, "insecure": "true", "wait": "1s", "connection_wait": "1s"}
	_, err := open(t, t.TempDir(), cluster).Listen(t.Context())
	if err == nil || !strings.Contains(err.Error(), "svc/db port 5432 was not reachable within 1s") {
		t.Errorf("got %v", err)
	}

	cluster["wait"] = "0"
	s, err := open(t, t.TempDir(), cluster).Listen(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	conn, err := net.Dial("tcp", s.Status().Address)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	_, err = io.ReadAll(conn)
	if last := s.Status().LastError; err == nil || !strings.Contains(last, "raise connection_wait") {
		t.Errorf("the connection ended with %v, and the tunnel reports %q", err, last)
	}
}

func TestATunnelForOtherUsersIsOneOfItsOwn(t *testing.T) {
	home := t.TempDir()
	private, shared := open(t, home, nil).config(), open(t, home, keys{"allow_other_users": "true"}).config()
	if private.AllowOtherUsers || !shared.AllowOtherUsers || private.ID == shared.ID {
		t.Errorf("got %+v and %+v", private, shared)
	}
}
