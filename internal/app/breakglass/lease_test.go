package breakglass

import (
	"os"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/kubemint/kubemint/internal/app/breakglass/tfstate"
)

// The annotation and the journal hold the same text.
func TestLeaseOfFormat1(t *testing.T) {
	text, err := os.ReadFile("testdata/format1.hold.json")
	if err != nil {
		t.Fatal(err)
	}
	got, err := parseLease(string(text))
	if err != nil {
		t.Fatal(err)
	}
	at := time.Date(2026, 12, 25, 7, 55, 5, 0, time.UTC)
	want := &lease{Format: 1, ID: "vh65jzqf6ywmxktibx2wv5w5zq", User: "admin", Machine: "ada@laptop", PID: 2057,
		Since: at, Renewed: at, Suspend: new(false),
		Location: &tfstate.Location{Namespace: "default", Workspace: "default", Suffix: "tofu"},
		Backup:   "/home/ada/.cache/kubemint/backups/default_tofu_20261225T075505Z_vh65jz.json", Path: "."}
	if !reflect.DeepEqual(want, got) {
		t.Error(got, want)
	}
	if got.lockID() != "kubemint-vh65jzqf6ywmxktibx2wv5w5zq" {
		t.Errorf("a killed session's lock would not be found as %s", got.lockID())
	}
}

func FuzzLease(f *testing.F) {
	for _, seed := range []string{``, `null`, `{"version": 2, "id": 1}`, `{"version": 1}`,
		`{"version": 1, "id": "x", "user": "a\n\u001b[2J", "suspendWas": true}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		h, err := parseLease(text)
		if err != nil {
			return
		}
		if h.Format != leaseFormat || h.ID == "" || strings.ContainsFunc(h.String(), unicode.IsControl) {
			t.Errorf("accepted %+v, shown as %q", *h, h)
		}
	})
}
