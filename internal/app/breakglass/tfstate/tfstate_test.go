package tfstate

import (
	"errors"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"
)

const fixture = "testdata/format1.backup.json"

func TestBackupOfFormat1(t *testing.T) {
	got, state, err := LoadBackup(fixture)
	if err != nil {
		t.Fatal(err)
	}
	want := Backup{Format: 1, Taken: time.Date(2026, 12, 25, 7, 55, 6, 0, time.UTC), Server: "https://127.0.0.1:12400",
		Object: "default/tofu", UID: "7b8cca0f-f3fa-4cdc-9b05-5b04c1ea17d2",
		Location: &Location{Namespace: "default", Workspace: "default", Suffix: "tofu"},
		Copy: Copy{Engine: Tofu, Labels: map[string]string{
			"app.kubernetes.io/managed-by": "terraform", "tfstate": "true", "tfstateSecretSuffix": "tofu", "tfstateWorkspace": "default",
		}}}
	got.Data = nil
	if !reflect.DeepEqual(want, got) {
		t.Error(got, want)
	}
	changes := Changes(State{}, state)
	if !reflect.DeepEqual(changes, []string{"added   terraform_data.a"}) || state.Lineage != "94376460-d17d-d681-e787-c7fe353366e0" {
		t.Error(state.Lineage, changes)
	}
}

func TestABadBackupIsRefused(t *testing.T) {
	good, err := os.ReadFile(fixture)
	if err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]string{
		strings.Replace(string(good), `"kubemint_backup": 1`, `"kubemint_backup": 2`, 1): "newer kubemint",
		strings.Replace(string(good), "zY6jMBCE7", "zY6jMBCE8", 1):                       "damaged",
		string(good[:len(good)/2]):       "not a backup",
		`{"version": 4, "lineage": "x"}`: "not a backup",
	} {
		if _, _, err := parseBackup([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestChanges(t *testing.T) {
	parse := func(resources string) State {
		state, err := Parse([]byte(`{"lineage": "x", "resources": [` + resources + `]}`))
		if err != nil {
			t.Fatal(err)
		}
		return state
	}
	before := parse(`{"type": "t", "name": "same", "instances": [{"attributes": {"id": 0}}]},
		{"type": "t", "name": "each", "instances": [{"index_key": "a\u003cb", "attributes": {"id": 1}},
			{"index_key": "c", "attributes": {"id": 2}}]},
		{"type": "t", "name": "sick", "instances": [{"attributes": {"id": 3}}]},
		{"mode": "data", "type": "t", "name": "gone", "instances": [{"attributes": {"id": 4}}]}`)
	after := parse(`{"type": "t", "name": "same", "instances": [{"attributes": { "id":0 }}]},
		{"module": "module.m", "type": "t", "name": "n", "instances": [{"index_key": 0, "attributes": {"id": 1}}]},
		{"type": "t", "name": "each", "instances": [{"index_key": "c", "attributes": {"id": 5}}]},
		{"type": "t", "name": "sick", "instances": [{"status": "tainted", "attributes": {"id": 3}},
			{"deposed": "00ff", "attributes": {"id": 6}}]}`)
	want := []string{"added   t.sick (deposed 00ff)", `changed t.each["c"]`, "changed t.sick",
		`moved   t.each["a<b"] to module.m.t.n[0]`, "removed data.t.gone"}
	if got := Changes(before, after); !reflect.DeepEqual(want, got) {
		t.Error(got, want)
	}
}

func FuzzState(f *testing.F) {
	for _, seed := range []string{``, `{}`, `{"lineage": "x", "encrypted_data": "AA=="}`,
		`{"lineage": "x", "resources": [{"instances": [{}, {"index_key": [1]}]}]}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		data := Compress(text)
		if _, err := Open(data[:len(data)-1]); !errors.Is(err, ErrDamaged) {
			t.Errorf("a state that was cut short gave %v", err)
		}
		state, err := Open(data)
		if err == nil && (len(Changes(state, state)) > 0 || len(Changes(State{}, state)) != state.Len()) {
			t.Error("a state differs from itself, or is not all new beside an empty one")
		}
	})
}

func FuzzBackup(f *testing.F) {
	good, err := os.ReadFile(fixture)
	if err != nil {
		f.Fatal(err)
	}
	f.Add(good)
	f.Add([]byte(`{"kubemint_backup": 1, "data": ""}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		if b, state, err := parseBackup(data); err == nil && (len(b.Data) == 0 || state.Lineage == "") {
			t.Error("accepted a backup that holds no state")
		}
	})
}
