package terraform

import (
	"archive/zip"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/kubemint/kubemint/internal/base/diagnose"
)

func FuzzReadPlan(f *testing.F) {
	f.Add([]byte(`{"planned_values": {}, "prior_state": {"values": {"root_module": {"child_modules": [{"resources": [
		{"mode": "data", "type": "external", "values": {"result": {"exec_args": "[\"credential\", \"--recipe=1\"]"}}}]}]}}}}`))
	f.Add([]byte("PK\x05\x06" + strings.Repeat("\x00", 18)))
	f.Fuzz(func(t *testing.T, data []byte) {
		path := filepath.Join(t.TempDir(), "plan")
		if err := os.WriteFile(path, data, 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := ReadPlan(path); err != nil && diagnose.Explain(err).ExitCode() != 2 {
			t.Error(err)
		}
	})
}

const plannedAttributes = `{"query": {"host": "h", "unset": null}, "working_dir": "sub",
	"result": {"exec_args": "[\"credential\", \"--recipe=1\"]"}}`

func writePlan(t *testing.T, write func(*zip.Writer) error) string {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), "plan"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	archive := zip.NewWriter(file)
	defer archive.Close()
	if err := write(archive); err != nil {
		t.Fatal(err)
	}
	return file.Name()
}

func planWithState(t *testing.T, parts ...string) string {
	t.Helper()
	return writePlan(t, func(archive *zip.Writer) error {
		state, err := archive.CreateHeader(&zip.FileHeader{Name: "tfstate", Method: zip.Store})
		for _, part := range parts {
			_, err = io.WriteString(state, part)
		}
		return err
	})
}

func TestReadPlanFindsOnlyOurReads(t *testing.T) {
	shown := filepath.Join(t.TempDir(), "plan.json")
	err := os.WriteFile(shown, []byte(`{"prior_state": {"values": {"root_module": {"resources": null, "child_modules": [{"resources": [
		{"address": "module.a.data.external.x", "mode": "data", "type": "external", "values": `+plannedAttributes+`}]}]}}},
		"planned_values": {}}`), 0o600)
	if err != nil {
		t.Fatal(err)
	}
	// The keys may come in any order.
	saved := planWithState(t, `{"resources": [
		{"instances": [{"attributes": `+plannedAttributes+`}], "mode": "managed", "type": "external", "name": "managed"},
		{"instances": [{"attributes": {"query": 1, "result": []}}], "mode": "data", "type": "http", "name": "other"},
		{"mode": "data", "type": "external", "name": "foreign", "instances": [{"attributes": {"result": {"a": "b"}}}]},
		{"instances": [{"attributes": `+plannedAttributes+`}], "mode": "data", "module": "module.a", "name": "x", "type": "external"}]}`)
	want := []PlannedRead{{
		Address: "module.a.data.external.x", WorkingDir: "sub",
		Query: map[string]string{"host": "h", "unset": ""}, Result: map[string]string{"exec_args": `["credential", "--recipe=1"]`},
	}}
	for _, path := range []string{shown, saved} {
		got, err := ReadPlan(path)
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", filepath.Base(path), got, err)
		}
	}
}

func TestReadPlanStreamsALargeState(t *testing.T) {
	const size = 64 << 20
	path := planWithState(t, `{"resources": [{"mode": "managed", "instances": [{"attributes": {"result": "`, strings.Repeat("x", size),
		`"}}]}, {"mode": "data", "type": "external", "instances": [{"attributes": `+plannedAttributes+`}]}]}`)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	reads, err := ReadPlan(path)
	runtime.ReadMemStats(&after)
	allocated := after.TotalAlloc - before.TotalAlloc
	if err != nil || len(reads) != 1 || allocated > size/8 {
		t.Errorf("got %d reads and %v, with %d bytes allocated", len(reads), err, allocated)
	}
}

func TestReadPlanNamesItsLimit(t *testing.T) {
	path := writePlan(t, func(archive *zip.Writer) error {
		_, err := archive.CreateRaw(&zip.FileHeader{Name: "tfstate", Method: zip.Deflate, UncompressedSize64: maxState + 1})
		return err
	})
	_, err := ReadPlan(path)
	if err == nil || !strings.Contains(err.Error(), "larger than 1 GiB") {
		t.Errorf("got %v", err)
	}
}
