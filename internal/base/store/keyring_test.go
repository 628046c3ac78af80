//go:build keyring

package store

import (
	"bytes"
	"runtime"
	"testing"

	"github.com/zalando/go-keyring"

	"github.com/kubemint/kubemint/internal/testutil"
)

// On Linux this starts a Secret Service. Elsewhere it uses the system's keyring.
func TestRealKeyringWithALargeToken(t *testing.T) {
	if runtime.GOOS == "linux" {
		k, err := testutil.StartKeyring(t.Context(), t.TempDir())
		t.Cleanup(k.Stop)
		check(t, err)
		t.Setenv("DBUS_SESSION_BUS_ADDRESS", k.Address)
	}
	s, e, token := open(t, Keyring), secret("large"), bytes.Repeat([]byte("0123456789abcdef"), 1024)
	check(t, s.Put(t.Context(), e, token))
	t.Cleanup(func() { _ = keyring.Delete(service, s.item()) })
	knownKeys.Clear()
	got, err := s.Get(t.Context(), e.Kind, e.ID)
	if err != nil || !bytes.Equal(got, token) || s.describe(e).Storage != "encrypted" {
		t.Errorf("got %d bytes, stored %s, error %v", len(got), s.describe(e).Storage, err)
	}
}
