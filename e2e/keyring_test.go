//go:build unix

package e2e

import (
	"encoding/base64"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/kubemint/kubemint/credential"
	"github.com/kubemint/kubemint/internal/testutil"
)

func withKeyring(t testing.TB) (machine, *testutil.Keyring) {
	keyring, err := testutil.StartKeyring(t.Context(), t.TempDir())
	t.Cleanup(keyring.Stop)
	check(t, err)
	m := newMachine(t)
	return m.with("DBUS_SESSION_BUS_ADDRESS="+keyring.Address, "KUBEMINT_LOG="+m.path("log")), keyring
}

func TestKeyringEncryptsALargeToken(t *testing.T) {
	t.Parallel()
	m, _ := withKeyring(t)
	token := strings.Repeat("0123456789abcdef", 1024)
	plugin := m.script("plugin", "echo >>mints; "+reply(credential.V1, token))
	for range 2 {
		equal(t, "token", m.wrap(plugin).credential().Status.Token, token)
	}
	equal(t, "mints", lines(m.path("mints")), 1)

	result := m.external(query{"host": "127.0.0.1:1", "token": token, "wait": "0"}).result()
	recipe := decode[[]string](t, result["exec_args"])
	equal(t, "the inline token", m.run("kubemint", recipe...).credential().Status.Token, token)
	contains(t, m.run("kubemint", "cache", "list").ok(), "credential encrypted", "secret encrypted")
	for _, path := range m.stored() {
		stored := must(base64.StdEncoding.DecodeString(decode[struct{ Data string }](t, contents(path)).Data))(t)
		lacks(t, path, contents(path)+string(stored), token[:32])
	}
	m.with("DBUS_SESSION_BUS_ADDRESS=disabled:").run("kubemint", recipe...).fails(1, "is encrypted", "no keyring")
}

func TestAHundredProcessesShareOneKey(t *testing.T) {
	m, _ := withKeyring(t)
	stampede(m)
	contains(t, m.run("kubemint", "cache", "list").ok(), "credential encrypted")
}

func TestABrokenKeyringIsAskedOnce(t *testing.T) {
	t.Parallel()
	for name, breakIt := range map[string]func(*testutil.Keyring) error{
		"hung":   func(k *testutil.Keyring) error { return k.Signal(syscall.SIGSTOP) },
		"locked": func(k *testutil.Keyring) error { return k.Lock(t.Context()) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m, keyring := withKeyring(t)
			plugin := m.script("plugin", reply(credential.V1, "$1"))
			m.with("KUBEMINT_LOG=").wrap(plugin, "cached").ok()
			check(t, breakIt(keyring))
			for _, token := range []string{"cached", "second", "third"} {
				equal(t, "token", m.wrap(plugin, token).credential().Status.Token, token)
			}
			equal(t, "times the keyring was asked", strings.Count(contents(m.path("log")), "asking the keyring"), 1)
			equal(t, "plain entries", strings.Count(m.run("kubemint", "cache", "list").ok(), " plain "), 3)
			m.run("kubemint", "cache", "clear").ok()
			equal(t, "files left", filesUnder(filepath.Join(m.cache(), "keyring")), nil)
		})
	}
}
